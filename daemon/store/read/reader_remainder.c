/* Reads most of an hour quickly, by subtracting the unwanted minutes from the hour's rows. */
#include <math.h>

#include "daemon/store/db/packs.h"
#include "daemon/store/read/reader_source.h"

/* Reading the hour, and keeping its rows, costs about as much as these many windows. */
#define OVERHEAD_WINDOWS 4
/* Subtracting a minute costs about as much as adding these many. */
#define COST_FACTOR 2

struct remainder {
	int64_t key; /* a context */
	struct tally allocated;
	int64_t freed;
};

static bool is_exact(int64_t value)
{
	return value != UNKNOWN && value != INT64_MAX;
}

struct subtraction {
	struct db *db;
	struct table *remainders;
	int sign;
	bool is_exact;
};

static void take_rows(void *argument, int64_t start_ms UNUSED, const struct context_row *rows,
		      size_t count)
{
	struct subtraction *subtraction = argument;

	for (const struct context_row *row = rows; row < rows + count && subtraction->is_exact;
	     row++) {
		struct remainder *remainder =
			db_allocated(subtraction->db,
				     table_insert(subtraction->remainders, &row->context, NULL));
		const struct tally *tally = &row->tally;

		/* Beyond 2^53, reals would lose the small differences of large sums. */
		subtraction->is_exact = remainder && is_exact(row->mib.AllocCount) &&
					is_exact(tally->count) && is_exact(tally->bytes) &&
					is_exact(tally->samples) && tally->count_variance < 0x1p53;
		if (!subtraction->is_exact)
			return;
		remainder->freed += subtraction->sign * row->mib.AllocCount;
		tally_add_signed(&remainder->allocated, tally, subtraction->sign);
	}
}

/* Returns false if a value is unknown or saturated, because subtracting from it would be wrong. */
static bool add_rows(struct db *db, struct table *remainders, int64_t series,
		     struct range_piece piece, int sign)
{
	struct subtraction subtraction = {db, remainders, sign, true};

	packs_read(db,
		   &(struct pack_scan){PACKS_OF_WINDOWS, series, piece,
				       .columns = PACK_TALLIES | PACK_FIELD(AllocCount)},
		   take_rows, &subtraction);
	return subtraction.is_exact;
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
	       inside_ms > COST_FACTOR * outside_ms + OVERHEAD_WINDOWS * finest->span_ms;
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
