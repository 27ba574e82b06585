/*
 * Lets SQL read an array of rows as the table `row_array(?)`, with a context, a tally and a MIB.
 * One statement over the array writes a third faster than one statement for each row.
 */
#pragma once

#include "daemon/store/db/db.h"
#include "daemon/store/db/pack_codec.h"

struct row_array {
	const struct context_row *rows;
	size_t count;
};

/* Once for each connection that needs it. */
void row_array_register(struct db *db);

/* For a statement whose last parameter is the argument of row_array(?). */
void row_array_bind(sqlite3_stmt *statement, const struct row_array *array);
void row_array_run(struct db *db, sqlite3_stmt *statement, const struct row_array *array);

/* Replaces any stored row with the same key. */
void row_array_replace_live(struct db *db, int64_t process, const struct context_row *rows,
			    size_t count);
