/* What a collector's database records about the tables in ClickHouse. */
#pragma once

#include "daemon/store/db/resolutions.h"

/* The most keys in one entry of the table `unsent`. */
#define UNSENT_ENTRY_KEYS 4096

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
	TABLE_PEAKS,
	TABLE_UNFREED,
	TABLE_RESIDENCY,
	TABLE_COUNT,
};

/* In the table `unsent`, a twin's number is that of its table plus this for each kind of memory. */
#define UNSENT_TWIN_STEP 100

/* The cluster has no twins. Their rows have this much more in `resolution`, for each kind. */
#define CLUSTER_TWIN_STEP 10

/* Names a row. `owner` is a series or a process, and `key` a context or the row's own id. */
struct row_key {
	int64_t table, resolution, owner, start_ms, key, memory;
};

/* How long the cluster keeps the rows of one resolution. */
struct cluster_keep {
	int64_t keep_ms;    /* UNKNOWN until this release has written to the cluster */
	int64_t changed_ms; /* when that last changed, or 0 */
	int64_t latest_day; /* the latest expiry that a row written before then can have */
};
