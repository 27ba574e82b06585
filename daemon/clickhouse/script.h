/*
 * A run of statements, each for one server. The first error sticks and turns every later statement
 * into nothing, so a caller checks once.
 */
#pragma once

#include "daemon/clickhouse/link.h"

struct script {
	struct link *link;
	struct problem *problem;
	const char *database;
	int error; /* a negative errno; -ENOENT if a table does not exist */
	struct buf result;
};

struct script script_begin(struct link *link, struct problem *problem);

/* Returns the error, or 0. */
int script_end(struct script *script);

/* Does nothing if the script has failed already. */
void script_fail(struct script *script, int error, const char *hint, const char *format, ...)
	PRINTF_LIKE(4, 5);

/*
 * Returns the result as tab-separated lines, without the last line break; "" after an error. It is
 * valid until the next statement has been formatted.
 */
const char *script_run(struct script *script, size_t server, const char *format, ...)
	PRINTF_LIKE(3, 4);

/* The number that the result starts with, or 0. */
#define script_number(...) strtoll(script_run(__VA_ARGS__), NULL, 10)

/* Takes over the last result, so that it outlasts later statements. The caller frees it. */
struct buf script_take_result(struct script *script);
