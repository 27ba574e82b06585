/* A failure in words: what went wrong, and what to do next. */
#pragma once

#include "proto/base/base.h"

struct problem {
	char cause[512];
	char hint[512];
};

/* Returns `code`, a negative errno, so that a caller can describe and return in one statement. */
#define problem_set(problem, code, ...) (problem_describe(problem, __VA_ARGS__), (code))

void problem_describe(struct problem *problem, const char *format, ...) PRINTF_LIKE(2, 3);
void problem_hint(struct problem *problem, const char *format, ...) PRINTF_LIKE(2, 3);
