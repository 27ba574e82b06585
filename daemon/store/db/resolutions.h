/* Minute, hour and day rows: which of them exist, and which serve a time range. */
#pragma once

#include "daemon/store/db/db.h"

enum {
	RESOLUTION_FINEST = 0,
	RESOLUTION_HOUR = 1,
	RESOLUTION_COARSEST = 2,
	RESOLUTION_COUNT = 3,
	RESOLUTION_BY_HOST = 3, /* the hours of a forwarded series, which has no other rows */
	RESOLUTION_IDS = 4,
	RESOLUTION_NOW = 4, /* in summed_live, with a start of 0: the level itself */
};

#define RANGE_OPEN INT64_MAX

struct resolution {
	int64_t span_ms;
	int64_t complete_since_ms;
};

struct range_piece {
	int64_t resolution, from_ms, to_ms;
};

/*
 * From `from_ms` up to, but not including, `to_ms`. The pieces cover it in order, with the coarsest
 * rows that fit.
 */
struct range {
	int64_t from_ms, to_ms;
	size_t count;
	struct range_piece pieces[2 * RESOLUTION_COUNT - 1];
};

static inline int64_t window_start(int64_t time_ms, int64_t span_ms)
{
	return time_ms - time_ms % span_ms;
}

/* As unsigned, an UNKNOWN time is later than any other. */
static inline int64_t time_earlier(int64_t a_ms, int64_t b_ms)
{
	return (int64_t)MIN((uint64_t)a_ms, (uint64_t)b_ms);
}

void resolutions_read(struct db *db, struct resolution resolutions[RESOLUTION_IDS]);

/* Widens a range to whole stored windows. Either end may be UNKNOWN; an end past now is open. */
struct range range_cover(const struct resolution resolutions[RESOLUTION_COUNT], int64_t since_ms,
			 int64_t until_ms, int64_t now_ms);

/* Divides a range anew, into rows no coarser than `coarsest`. */
void range_split(struct range *range, const struct resolution resolutions[RESOLUTION_COUNT],
		 int64_t coarsest);

/* The finest resolution whose rows are complete from this time on. */
int64_t resolutions_finest_since(const struct resolution resolutions[RESOLUTION_COUNT],
				 int64_t time_ms);
