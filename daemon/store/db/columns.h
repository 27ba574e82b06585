/* The structs of the model as runs of columns. Binding accepts the NULL of a failed statement. */
#pragma once

#include "daemon/store/db/db.h"
#include "proto/model/frame.h"
#include "proto/model/process.h"
#include "proto/model/record.h"
#include "proto/model/residency.h"
#include "proto/model/stats.h"

#define AS_ALLOCATED(member, type, allocated, live) , allocated
#define AS_LIVE(member, type, allocated, live) , live
#define ALLOCATED_COLUMNS FIELD_TEXT_OF(TALLY_FIELDS(AS_ALLOCATED))
#define LIVE_COLUMNS FIELD_TEXT_OF(TALLY_FIELDS(AS_LIVE))
/* SQL sums levels as reals, which cannot overflow. This turns a sum back into its column's type. */
#define CAST_LIVE_COLUMN(member, type, allocated, live) ", CAST(" #live " AS " #type ")"
#define TALLY_MARKS FIELD_MARKS(TALLY_FIELDS)

#define AS_MIB_NAME(tag, name, ...) , name
#define MIB_COLUMNS FIELD_TEXT_OF(MIB_FIELDS(AS_MIB_NAME)) ", histogram, reported_ms"
#define STATS_COLUMNS FIELD_NAMES(STATS_FIELDS) ", by_class"
#define STATS_MARKS FIELD_MARKS(STATS_FIELDS) ", ?"
#define RESIDENCY_COLUMNS FIELD_NAMES(RESIDENCY_FIELDS) ", title"
#define SERIES_COLUMNS FIELD_NAMES(SERIES_FIELDS)
#define PROCESS_COLUMNS FIELD_NAMES(PROCESS_FIELDS)
#define FRAME_COLUMNS FIELD_NAMES(FRAME_FIELDS)

/* Binds a struct's fields from the parameter `first` on. They must outlive the steps. */
void columns_bind(sqlite3_stmt *statement, int first, struct fields fields, const void *object);

/* The reverse. Texts last until the next step. Returns false after an error. */
bool columns_read(struct db *db, sqlite3_stmt *statement, int first, struct fields fields,
		  void *object);

/* An empty MIB has a count of 0, and its other fields are unknown. */
static inline int64_t columns_field(const struct mib *mib, int index)
{
	return index && mib_is_empty(mib) ? UNKNOWN : mib->field[index];
}

void columns_bind_tally(sqlite3_stmt *statement, int first, const struct tally *tally);
void columns_bind_list(struct db *db, sqlite3_stmt *statement, int index, const int64_t *values,
		       size_t count);
void columns_bind_stats(struct db *db, sqlite3_stmt *statement, int first,
			const struct stats *stats);

/* Reads `token` and then PROCESS_COLUMNS. */
bool columns_process(struct db *db, sqlite3_stmt *statement, int first, struct process *process);

struct stats columns_stats(sqlite3_stmt *statement, int first);
struct residency columns_residency(sqlite3_stmt *statement, int first);
struct tally columns_tally(sqlite3_stmt *statement, int first);

/* The caller clears *mib afterwards. */
void columns_mib(struct db *db, sqlite3_stmt *statement, int first, struct mib *mib);

/* Adds up all rows of a statement that selects a tally and then a MIB. */
void columns_sum(struct db *db, sqlite3_stmt *statement, struct tally *tally, struct mib *mib);

/* Lists of integers are stored as JSON arrays, which the stock shell can take apart. */
void columns_put_list(struct buf *out, const int64_t *values, size_t count);
size_t columns_list(const char *text, int64_t *values, size_t most);
