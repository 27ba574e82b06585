/*
 * Keeps a list of the rows that ClickHouse has yet to get, in the transactions that change them.
 * It runs on the writer's thread, and does nothing unless the connection has such a list.
 */
#pragma once

#include "daemon/store/db/cluster_tables.h"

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

/* The cluster has the rows of the entries up to this one, with versions up to this one. */
void unsent_confirm(struct db *db, int64_t last_entry, int64_t version);

/* Records how long the cluster keeps the rows that are sent from now on. */
void unsent_set_keeps(struct db *db, const struct cluster_keep keeps[RESOLUTION_IDS]);
