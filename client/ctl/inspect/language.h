/* Languages that keep their objects outside malloc, and the switches that change that. */
#pragma once

#include "client/ctl/inspect/binary.h"

struct language {
	const char *name;
	const char *marks[4]; /* among the dynamic symbols or libraries of a program that runs it */
	const char *variable, *value; /* NULL if it has no switch */
};

/* NULL for any other program. */
const struct language *language_of(const struct binary *binary);
