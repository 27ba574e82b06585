/*
 * Lists the rows that ClickHouse has yet to get, in the same transactions that change them. These
 * functions run on the writer's thread, and do nothing unless the daemon uses ClickHouse.
 */
#pragma once

#include "daemon/store/db/cluster_tables.h"

/* Installs the triggers on the writer's connection. An error sticks to the connection. */
void unsent_watch(struct db *db);
void unsent_free(struct unsent *unsent);

/* Call unsent_prepare in the first transaction, and unsent_seal before every commit. */
void unsent_prepare(struct db *db);
void unsent_seal(struct db *db);

/* Notes that rows of this resolution were too old to be stored, up to this time. */
void unsent_note_incomplete(struct db *db, int64_t resolution, int64_t before_ms);

/*
 * How many rows wait. Rows of `hosts` are left out, since every contact changes them. Any
 * connection may call this.
 */
int64_t unsent_count(struct db *db);

/* Lists all stored rows of a time range for sending. Returns their number. */
int64_t unsent_add_range(struct db *db, int64_t from_ms, int64_t to_ms);

/* The cluster has the rows of the entries up to this one, with versions up to this one. */
void unsent_confirm(struct db *db, int64_t last_entry, int64_t version);

/* Records how long the cluster keeps the rows that are sent from now on. */
void unsent_set_keeps(struct db *db, const struct cluster_keep keeps[RESOLUTION_IDS]);
