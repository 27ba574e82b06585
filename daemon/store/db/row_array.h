/*
 * Lets SQL read an array of rows as the table `row_array(?)`, with the columns of `windows`. One
 * statement over the array writes a third faster than one statement for each row.
 */
#pragma once

#include "daemon/store/db/db.h"
#include "proto/model/record.h"

struct context_row {
	int64_t context;
	struct tally tally;
	struct mib mib;
};

struct row_array {
	int64_t resolution, series, start_ms;
	const struct context_row *rows;
	size_t count;
};

/* Once for each connection. */
void row_array_register(struct db *db);

/* For a statement whose last parameter is the argument of row_array(?). */
void row_array_bind(sqlite3_stmt *statement, const struct row_array *array);
void row_array_run(struct db *db, sqlite3_stmt *statement, const struct row_array *array);

/* These replace any stored row with the same key. */
void row_array_replace_windows(struct db *db, const struct row_array *array);
void row_array_replace_live(struct db *db, int64_t process, const struct context_row *rows,
			    size_t count);
void row_array_replace_levels(struct db *db, int64_t process, int64_t changed_ms,
			      const struct row_array *array);
