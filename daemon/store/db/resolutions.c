#include "daemon/store/db/resolutions.h"

#include <assert.h>

#include "proto/model/mib.h"

void resolutions_read(struct db *db, struct resolution resolutions[RESOLUTION_IDS])
{
	for (int64_t i = 0; i < RESOLUTION_IDS; i++) {
		sqlite3_stmt *row = db_query(
			db, "SELECT span_ms, complete_since_ms FROM resolutions WHERE id = ?", "i",
			i);

		resolutions[i] = (struct resolution){DAY_MS, 0};
		while (db_step(db, row))
			resolutions[i] = (struct resolution){MAX(sqlite3_column_int64(row, 0), 1),
							     sqlite3_column_int64(row, 1)};
	}
}

static int64_t round_up(int64_t time_ms, int64_t span_ms)
{
	return time_ms == RANGE_OPEN ? RANGE_OPEN : window_start(time_ms + span_ms - 1, span_ms);
}

static int64_t round_down(int64_t time_ms, int64_t span_ms)
{
	return time_ms == RANGE_OPEN ? RANGE_OPEN : window_start(time_ms, span_ms);
}

/* Covers the middle of the range with whole windows of one size, and its ends with finer ones. */
static void add_pieces(struct range *range, const struct resolution *resolutions,
		       int64_t resolution, int64_t from_ms, int64_t to_ms)
{
	int64_t inner_from_ms = round_up(from_ms, resolutions[resolution].span_ms);
	int64_t inner_to_ms = round_down(to_ms, resolutions[resolution].span_ms);

	if (from_ms >= to_ms)
		return;
	assert(range->count < COUNT_OF(range->pieces));
	if (resolution == RESOLUTION_FINEST) {
		range->pieces[range->count++] = (struct range_piece){resolution, from_ms, to_ms};
	} else if (inner_from_ms >= inner_to_ms) {
		add_pieces(range, resolutions, resolution - 1, from_ms, to_ms);
	} else {
		add_pieces(range, resolutions, resolution - 1, from_ms, inner_from_ms);
		range->pieces[range->count++] =
			(struct range_piece){resolution, inner_from_ms, inner_to_ms};
		add_pieces(range, resolutions, resolution - 1, inner_to_ms, to_ms);
	}
}

void range_split(struct range *range, const struct resolution resolutions[RESOLUTION_COUNT],
		 int64_t coarsest)
{
	range->count = 0;
	add_pieces(range, resolutions, coarsest, range->from_ms, range->to_ms);
}

int64_t resolutions_finest_since(const struct resolution resolutions[RESOLUTION_COUNT],
				 int64_t time_ms)
{
	int64_t finest = RESOLUTION_FINEST;

	while (finest < RESOLUTION_COARSEST && time_ms < resolutions[finest].complete_since_ms)
		finest++;
	return finest;
}

static int64_t cover_start(const struct resolution *resolutions, int64_t since_ms)
{
	for (int i = RESOLUTION_FINEST; i < RESOLUTION_COARSEST; i++) {
		since_ms = round_down(since_ms, resolutions[i].span_ms);
		if (since_ms >= resolutions[i].complete_since_ms)
			return since_ms;
	}
	return round_down(since_ms, resolutions[RESOLUTION_COARSEST].span_ms);
}

static int64_t cover_end(const struct resolution *resolutions, int64_t from_ms, int64_t until_ms)
{
	until_ms = round_up(until_ms, resolutions[RESOLUTION_FINEST].span_ms);
	for (int i = RESOLUTION_FINEST; i < RESOLUTION_COARSEST; i++) {
		int64_t needed_from_ms =
			MAX(from_ms, round_down(until_ms, resolutions[i + 1].span_ms));

		if (needed_from_ms < resolutions[i].complete_since_ms)
			until_ms = round_up(until_ms, resolutions[i + 1].span_ms);
	}
	return until_ms;
}

struct range range_cover(const struct resolution resolutions[RESOLUTION_COUNT], int64_t since_ms,
			 int64_t until_ms, int64_t now_ms)
{
	struct range range = {.to_ms = RANGE_OPEN};

	if (since_ms != UNKNOWN)
		range.from_ms = cover_start(resolutions, since_ms);
	if (until_ms != UNKNOWN)
		range.to_ms = cover_end(resolutions, range.from_ms, until_ms);
	if (range.to_ms > now_ms)
		range.to_ms = RANGE_OPEN;
	range_split(&range, resolutions, RESOLUTION_COARSEST);
	return range;
}
