/* Turns rows of this collector's database into rows for the cluster, in the RowBinary format. */
#pragma once

#include "daemon/store/db/cluster_tables.h"

/* A version is a time in microseconds, so that it still rises after a restore from a backup. */
#define VERSIONS_PER_MS 1000

struct cluster_rows {
	struct db *db;
	struct table defined; /* ids of series, contexts and locations sent recently */

	/* Of the present round. */
	int64_t collector, version;
	struct cluster_keep keeps[RESOLUTION_IDS];
	struct buf tables[TABLE_COUNT];
	struct buf plans[TABLE_COUNT]; /* how to convert each column */
	int64_t count;
	struct table ids;
	struct buf wanted; /* definitions to add */
};

extern const char *const cluster_table_names[TABLE_COUNT];

struct cluster_rows cluster_rows_new(struct db *db);

/* Adds a row as it is now, and the definitions that it needs. Errors stick to the connection. */
void cluster_rows_add(struct cluster_rows *rows, struct row_key key);

/*
 * Empties the buffers. If the cluster may not have got them, pass `forget_definitions`, so that
 * series, contexts and locations are sent again.
 */
void cluster_rows_clear(struct cluster_rows *rows, bool forget_definitions);
