/* Reads most of an hour quickly, by subtracting the unwanted minutes from the hour's rows. */
#include <math.h>

#include "daemon/store/db/columns.h"
#include "daemon/store/read/reader_source.h"

/* Reading the hour, and keeping its rows, costs about as much as these many windows. */
#define OVERHEAD_WINDOWS 4

struct remainder {
	int64_t key; /* a context */
	struct tally allocated;
	int64_t freed;
};

static bool is_exact(int64_t value)
{
	return value != UNKNOWN && value != INT64_MAX;
}

/* Returns false if a value is unknown or saturated, because subtracting from it would be wrong. */
static bool add_rows(struct db *db, struct table *remainders, int64_t series,
		     struct range_piece piece, int sign)
{
	sqlite3_stmt *row =
		db_query(db,
			 "SELECT context, AllocCount, " ALLOCATED_COLUMNS " FROM windows"
			 " WHERE resolution = ? AND series = ? AND start_ms >= ? AND start_ms < ?",
			 "iiii", piece.resolution, series, piece.from_ms, piece.to_ms);

	while (db_step(db, row)) {
		struct remainder *remainder = db_allocated(
			db,
			table_insert(remainders, &(int64_t){sqlite3_column_int64(row, 0)}, NULL));
		struct tally tally = columns_tally(row, 2);
		int64_t freed = sign > 0 ? db_optional(row, 1) : sqlite3_column_int64(row, 1);

		if (!remainder || !is_exact(freed) || !is_exact(tally.count) ||
		    !is_exact(tally.bytes) || !is_exact(tally.samples))
			return false;
		remainder->freed += sign * freed;
		tally_add_signed(&remainder->allocated, &tally, sign);
		/* Beyond this, reals would lose the small differences of large sums. */
		if (tally.count_variance >= 0x1p53)
			return false;
	}
	return true;
}

bool remainder_is_quicker(const struct resolution resolutions[RESOLUTION_IDS],
			  const struct range_piece *piece, int64_t now_ms)
{
	const struct resolution *finest = &resolutions[RESOLUTION_FINEST];
	int64_t hour_ms = window_start(piece->from_ms, HOUR_MS);
	int64_t inside_ms = MIN(piece->to_ms, now_ms) - piece->from_ms,
		outside_ms = MIN(HOUR_MS, now_ms - hour_ms) - inside_ms;

	return piece->resolution == RESOLUTION_FINEST && piece->to_ms <= hour_ms + HOUR_MS &&
	       hour_ms >= MAX(finest->complete_since_ms,
			      resolutions[RESOLUTION_HOUR].complete_since_ms) &&
	       inside_ms > outside_ms + OVERHEAD_WINDOWS * finest->span_ms;
}

bool remainder_read(struct db *db, const struct series *series, const struct range_piece *piece,
		    reading_visitor *visit, void *argument)
{
	int64_t hour_ms = window_start(piece->from_ms, HOUR_MS), end_ms = hour_ms + HOUR_MS;
	struct table remainders = TABLE_OF(struct remainder);
	bool worked =
		add_rows(db, &remainders, series->row,
			 (struct range_piece){RESOLUTION_HOUR, hour_ms, end_ms}, 1) &&
		add_rows(db, &remainders, series->row,
			 (struct range_piece){RESOLUTION_FINEST, hour_ms, piece->from_ms}, -1) &&
		add_rows(db, &remainders, series->row,
			 (struct range_piece){RESOLUTION_FINEST, piece->to_ms, end_ms}, -1);

	TABLE_FOREACH (struct remainder, remainder, &remainders) {
		struct tally *allocated = &remainder->allocated;

		allocated->bytes_variance =
			allocated->count_variance > 0 ? fmax(allocated->bytes_variance, 0) : 0;
		if (worked && (allocated->count || remainder->freed))
			visit(argument, series,
			      &(struct reading){.context = remainder->key,
						.allocated = *allocated});
	}
	table_free(&remainders);
	return worked;
}
