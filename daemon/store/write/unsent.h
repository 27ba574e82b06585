/*
 * Keeps a list of the rows that ClickHouse has yet to get, in the transactions that change them.
 * It runs on the writer's thread, and does nothing unless the connection has such a list.
 */
#pragma once

#include "daemon/store/db/db.h"

/* Stored in the database. In the order of sending, so that nothing arrives before what it needs. */
enum row_table {
	TABLE_LOCATIONS,
	TABLE_CONTEXTS,
	TABLE_SERIES,
	TABLE_PROCESSES,
	TABLE_WINDOWS,
	TABLE_SANITIZER_STATS,
	TABLE_LIVE,
	TABLE_LEVELS,
	TABLE_SUMMED_LIVE,
	TABLE_HOSTS,
	TABLE_RESOLUTIONS,
	TABLE_COUNT,
};

/* Starts watching the writer's connection; an error sticks to that. */
void unsent_watch(struct db *db);
void unsent_free(struct unsent *unsent);

/* In the first transaction, and before every commit. */
void unsent_prepare(struct db *db);
void unsent_seal(struct db *db);

/* Rows of this size were not written for a time before this one. */
void unsent_note_incomplete(struct db *db, int64_t resolution, int64_t before_ms);

/* How many rows wait, but for those of hosts, which each contact changes. Any connection may ask.
 */
int64_t unsent_count(struct db *db);

/* Lists all that is stored for a time range, again. Returns the number of rows. */
int64_t unsent_add_range(struct db *db, int64_t from_ms, int64_t to_ms);
