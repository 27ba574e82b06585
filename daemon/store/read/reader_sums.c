/*
 * Adds up the windows of each context before the visit, which costs far more than an addition. Most
 * of an hour is read as the hour less its unwanted minutes.
 */
#include <math.h>

#include "daemon/store/db/packs.h"
#include "daemon/store/read/reader_source.h"
#include "proto/base/clock.h"

/* Subtracting also reads the hour, and one more column. That costs about as much as these many. */
#define OVERHEAD_WINDOWS 6

struct context_sum {
	int64_t key;
	struct tally allocated;
	int64_t freed; /* only when subtracting */
};

struct summing {
	struct db *db;
	int64_t series;
	struct table sums;
	size_t next; /* the likely next sum, since windows mostly have the same contexts */
	int sign;
	bool is_exact;
};

static inline struct context_sum *sum_for(struct summing *summing, int64_t context)
{
	struct table *sums = &summing->sums;
	struct context_sum *sum =
		summing->next < sums->count ? table_at(sums, summing->next) : NULL;

	if (!sum || sum->key != context) {
		if (!(sum = db_allocated(summing->db, table_insert(sums, &context, NULL))))
			return NULL;
		summing->next = table_index(sums, sum);
	}
	summing->next++;
	return sum;
}

static void add_rows(void *summing, int64_t start_ms UNUSED, const struct context_row *rows,
		     size_t count)
{
	struct context_sum *sum;

	for (size_t i = 0; i < count && (sum = sum_for(summing, rows[i].context)); i++)
		tally_add(&sum->allocated, &rows[i].tally);
}

static bool is_exact(int64_t value)
{
	return value != UNKNOWN && value != INT64_MAX;
}

/* Beyond 2^53, reals would lose the small differences of large sums. */
static bool can_subtract(const struct context_row *row)
{
	return is_exact(row->mib.AllocCount) && is_exact(row->tally.count) &&
	       is_exact(row->tally.bytes) && is_exact(row->tally.samples) &&
	       row->tally.count_variance < 0x1p53;
}

static void add_signed_rows(void *argument, int64_t start_ms UNUSED, const struct context_row *rows,
			    size_t count)
{
	struct summing *summing = argument;

	for (size_t i = 0; i < count && summing->is_exact; i++) {
		struct context_sum *sum = sum_for(summing, rows[i].context);

		if (!(summing->is_exact = sum && can_subtract(&rows[i])))
			return;
		sum->freed += summing->sign * rows[i].mib.AllocCount;
		tally_add_signed(&sum->allocated, &rows[i].tally, summing->sign);
	}
}

static bool add_signed(struct summing *summing, int sign, struct range_piece piece)
{
	summing->sign = sign;
	packs_read(summing->db,
		   &(struct pack_scan){PACKS_OF_WINDOWS, summing->series, piece,
				       .columns = PACK_TALLIES | PACK_FIELD(AllocCount)},
		   add_signed_rows, summing);
	return summing->is_exact;
}

static bool subtracting_is_quicker(const struct resolution resolutions[RESOLUTION_IDS],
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

/* Returns false if a value is unknown or saturated, because subtracting from it would be wrong. */
static bool add_by_subtracting(struct summing *summing, const struct range_piece *piece)
{
	int64_t hour_ms = window_start(piece->from_ms, HOUR_MS), end_ms = hour_ms + HOUR_MS;
	struct summing rest = {summing->db, summing->series, TABLE_OF(struct context_sum),
			       .is_exact = true};
	bool worked =
		add_signed(&rest, 1, (struct range_piece){RESOLUTION_HOUR, hour_ms, end_ms}) &&
		add_signed(&rest, -1,
			   (struct range_piece){RESOLUTION_FINEST, hour_ms, piece->from_ms}) &&
		add_signed(&rest, -1,
			   (struct range_piece){RESOLUTION_FINEST, piece->to_ms, end_ms});

	TABLE_FOREACH (struct context_sum, sum, &rest.sums) {
		struct tally *left = &sum->allocated;
		struct context_sum *into;

		left->bytes_variance = left->count_variance > 0 ? fmax(left->bytes_variance, 0) : 0;
		if (worked && (left->count || sum->freed) && (into = sum_for(summing, sum->key)))
			tally_add(&into->allocated, left);
	}
	table_free(&rest.sums);
	return worked;
}

void sums_read(struct db *db, const struct resolution resolutions[RESOLUTION_IDS],
	       const struct series *series, const struct range *range, reading_visitor *visit,
	       void *argument)
{
	struct summing summing = {db, series->row, .sums = TABLE_OF(struct context_sum)};

	for (const struct range_piece *piece = range->pieces; piece < range->pieces + range->count;
	     piece++)
		if (!subtracting_is_quicker(resolutions, piece, wall_ms()) ||
		    !add_by_subtracting(&summing, piece))
			packs_read(db,
				   &(struct pack_scan){PACKS_OF_WINDOWS, series->row, *piece,
						       .columns = PACK_TALLIES},
				   add_rows, &summing);
	TABLE_FOREACH (struct context_sum, sum, &summing.sums)
		visit(argument, series,
		      &(struct reading){.context = sum->key, .allocated = sum->allocated});
	table_free(&summing.sums);
}
