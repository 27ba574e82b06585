#pragma once

#include <stdlib.h>

#include "client/ctl/commands/command.h"

/* The values of an option that may be repeated, ending with NULL. The caller frees the array. */
static inline char **option_list(const struct invocation *invocation, const char *name)
{
	const struct given_option *given = BUF_ITEMS(&invocation->options, struct given_option);
	size_t count = BUF_COUNT(&invocation->options, struct given_option);
	char **values = calloc(count + 1, sizeof *values), **next = values;

	for (size_t i = 0; values && i < count; i++)
		if (strcmp(given[i].name, name) == 0)
			*next++ = (char *)given[i].value;
	return values;
}
