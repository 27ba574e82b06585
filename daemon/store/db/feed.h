/*
 * Rows in memory as the table `feed(?)`, with the columns of `windows`. One statement that reads
 * them all writes a third faster than one that is bound and run for each row.
 */
#pragma once

#include "daemon/store/db/db.h"
#include "proto/model/record.h"

struct feed_row {
	int64_t context;
	struct tally tally;
	struct mib mib;
};

struct feed {
	int64_t resolution, series, start_ms;
	const struct feed_row *rows;
	size_t count;
};

/* Once for each connection. */
void feed_register(struct db *db);

/* For a statement whose last parameter is the argument of feed(?). */
void feed_bind(sqlite3_stmt *statement, const struct feed *feed);
void feed_run(struct db *db, sqlite3_stmt *statement, const struct feed *feed);

/* These replace any stored row with the same key. */
void feed_replace_windows(struct db *db, const struct feed *feed);
void feed_replace_live(struct db *db, int64_t process, const struct feed_row *rows, size_t count);
void feed_replace_levels(struct db *db, int64_t process, int64_t changed_ms,
			 const struct feed *feed);
