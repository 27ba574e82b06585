/* Reads the rows that ClickHouse has yet to get. store/write/unsent.h keeps the list of them. */
#pragma once

#include "daemon/store/db/cluster_tables.h"
#include "daemon/store/db/row_array.h"

/* The oldest part of the list. */
struct unsent_round {
	int64_t collector; /* 0 until the database has been written to */
	int64_t version;   /* of the last rows that the cluster has confirmed */
	struct cluster_keep keeps[RESOLUTION_IDS];
	struct buf keys;      /* struct row_key: sorted, and each only once */
	int64_t last_entry;   /* of the list, in this round; 0 if the list is empty */
	int64_t newest_entry; /* of the whole list */
};

/* One transaction; false if it fails. The caller frees the keys either way. */
bool unsent_read_round(struct db *db, struct unsent_round *round);

/*
 * Selects the columns of sql/clickhouse.sql for a row, but for the three that all tables have.
 * clickhouse/rows.c converts some columns by their names. Only integers may be NULL. `found`
 * must outlive the steps.
 */
sqlite3_stmt *unsent_select_row(struct db *db, const struct row_key *key, struct row_array *found);

/* Selects what the cluster's id of a location, context, series or process is made from. */
sqlite3_stmt *unsent_select_identity(struct db *db, enum row_table table, int64_t row);

/* Opens a connection for the functions above. */
int unsent_open(struct db *db, const char *path, struct problem *problem);
