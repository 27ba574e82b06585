/* What writing, retention and deletion share of the table `unfreed`. */
#pragma once

#include "daemon/store/db/columns.h"

#define INSERT_UNFREED \
	"INSERT INTO unfreed (resolution, series, start_ms, context, " LIVE_COLUMNS ")"
/* SQLite turns a sum that overflows into a real, and the cast then saturates. */
#define PLUS_EXCLUDED(member, type, allocated, live) , live = CAST(live + excluded.live AS type)
#define ADDING_TO_UNFREED " ON CONFLICT DO UPDATE SET " FIELD_TEXT_OF(TALLY_FIELDS(PLUS_EXCLUDED))

/* Sums the stacks of a series' windows that start in a range into the overflow context. */
void unfreed_fold(struct db *db, int64_t series, int64_t from_ms, int64_t to_ms);

/* Makes a window's rows from those of the next finer resolution. */
void unfreed_rebuild(struct db *db, int64_t resolution, int64_t series, int64_t from_ms,
		     int64_t to_ms);
