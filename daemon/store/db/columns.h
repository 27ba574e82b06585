/* Tallies and MIBs as runs of columns. */
#pragma once

#include "daemon/store/db/db.h"
#include "proto/model/record.h"
#include "proto/model/stats.h"

#define MIB_COLUMN_NAME(tag, name, ...) #name ", "
#define MIB_COLUMN_MARK(...) "?, "

#define SAMPLING_COLUMNS "samples, count_variance, bytes_variance"
#define ALLOCATED_COLUMNS "allocs, alloc_bytes, " SAMPLING_COLUMNS
#define LIVE_COLUMNS "live_objects, live_bytes, " SAMPLING_COLUMNS
#define TALLY_MARKS "?, ?, ?, ?, ?"
#define TALLY_COLUMN_COUNT 5

#define MIB_COLUMNS MIB_FIELDS(MIB_COLUMN_NAME) "histogram, reported_ms"
#define MIB_MARKS MIB_FIELDS(MIB_COLUMN_MARK) "?, ?"
#define STATS_COLUMN_NAME(name) #name ", "
#define STATS_COLUMNS STATS_FIELDS(STATS_COLUMN_NAME) "by_class"
#define STATS_MARKS STATS_FIELDS(MIB_COLUMN_MARK) "?"

/* Of no blocks, the count is 0 and the rest has no value. */
static inline int64_t columns_field(const struct mib *mib, int index)
{
	return index && mib_is_empty(mib) ? UNKNOWN : mib->field[index];
}

/* Both accept the NULL statement of a failed connection. */
void columns_bind_tally(sqlite3_stmt *statement, int first, const struct tally *tally);
void columns_bind_stats(struct db *db, sqlite3_stmt *statement, int first,
			const struct stats *stats);

struct stats columns_stats(sqlite3_stmt *statement, int first);
struct tally columns_tally(sqlite3_stmt *statement, int first);

/* The caller clears *mib afterwards. */
void columns_mib(struct db *db, sqlite3_stmt *statement, int first, struct mib *mib);

/* Adds up all rows of a statement that selects a tally and then a MIB. */
void columns_sum(struct db *db, sqlite3_stmt *statement, struct tally *tally, struct mib *mib);

/* Lists of integers are stored as JSON arrays, which the stock shell can take apart. */
void columns_put_list(struct buf *out, const int64_t *values, size_t count);
size_t columns_list(const char *text, int64_t *values, size_t most);
