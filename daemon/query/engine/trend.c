#include "daemon/query/engine/trend.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>

#define MIN_RISES 3
#define MIN_RECENT_POINTS ((size_t)8)

struct line {
	double slope, slope_error;
};

/* A rise is a new high. Gaps are counted in points. */
struct rises {
	size_t count, first, last, longest_gap;
	int64_t largest_fall;
};

/* Least squares. */
static struct line fit(const int64_t *times_ms, const int64_t *levels, size_t count)
{
	double mean_x = 0, mean_y = 0, xx = 0, xy = 0, yy = 0;

	assert(count > 2);
	for (size_t i = 0; i < count; i++) {
		mean_x += (double)(times_ms[i] - times_ms[0]) / (double)count;
		mean_y += (double)(levels[i] - levels[0]) / (double)count;
	}
	for (size_t i = 0; i < count; i++) {
		double x = (double)(times_ms[i] - times_ms[0]) - mean_x;
		double y = (double)(levels[i] - levels[0]) - mean_y;

		xx += x * x;
		xy += x * y;
		yy += y * y;
	}
	if (xx <= 0)
		return (struct line){0, 0};
	return (struct line){xy / xx, sqrt(fmax(yy - xy * xy / xx, 0) / (double)(count - 2) / xx)};
}

static struct rises rises_of(const int64_t *levels, size_t count)
{
	int64_t high = levels[0], highest = levels[0], least_rise;
	struct rises rises = {0};

	for (size_t i = 1; i < count; i++) {
		highest = MAX(highest, levels[i]);
		rises.largest_fall = MAX(rises.largest_fall, levels[i - 1] - levels[i]);
	}
	/* A quarter of the mean step, so that creeping along a plateau does not count. */
	least_rise = (highest - levels[0]) / (int64_t)(4 * count);
	for (size_t i = 1; i < count; i++) {
		if (levels[i] - high <= least_rise)
			continue;
		if (rises.count++)
			rises.longest_gap = MAX(rises.longest_gap, i - rises.last);
		else
			rises.first = i;
		rises.last = i;
		high = levels[i];
	}
	return rises;
}

/*
 * Sampled leaks and doubling arrays rise in steps, so a flat end counts only if it is long beside
 * the earlier gaps, and if noise could not have hidden the rise in it.
 */
static bool has_levelled_off(const struct rises *rises, size_t count, double rise_per_point)
{
	double mean_gap = (double)(rises->last - rises->first) / (double)(rises->count - 1);
	size_t flat = count - 1 - rises->last;

	return flat > rises->longest_gap && (double)flat >= 3 * mean_gap - 1 &&
	       (double)flat * rise_per_point > (double)rises->largest_fall;
}

struct trend trend_of(const int64_t *times_ms, const int64_t *levels, size_t count)
{
	/* Only the later half is used, so that a warm-up is not taken for a leak. */
	size_t recent = MAX((count + 1) / 2, MIN(count, MIN_RECENT_POINTS)), first = count - recent;
	struct trend none = {0, first};
	struct rises rises;
	double rise_per_point;
	struct line line;

	if (count < TREND_MIN_POINTS)
		return none;
	line = fit(times_ms + first, levels + first, recent);
	rises = rises_of(levels + first, recent);
	if (line.slope <= 0 || !rises.count)
		return none;
	/* With few points the slope must exceed its error by more, as in Student's t-test. */
	if (rises.largest_fall && line.slope < (4 + 24 / (double)(recent - 2)) * line.slope_error)
		return none;
	rise_per_point =
		line.slope * (double)(times_ms[count - 1] - times_ms[first]) / (double)(recent - 1);
	/* Rises may be so far apart that the later half has too few, so look at all the points. */
	if (rises.count < MIN_RISES) {
		rises = rises_of(levels, recent = count);
		if (rises.count < MIN_RISES || rises.largest_fall)
			return none;
	}
	if (has_levelled_off(&rises, recent, rise_per_point))
		return none;
	/*
	 * If the rise is slowing down, as in a cache that is nearly full, report the latest rate.
	 */
	if (!rises.largest_fall && rises.longest_gap <= 2 && count >= 2 * TREND_MIN_POINTS) {
		size_t last = count - TREND_MIN_POINTS;
		double slope = fit(times_ms + last, levels + last, TREND_MIN_POINTS).slope;

		if (slope < line.slope / 3 &&
		    fit(times_ms + first, levels + first, TREND_MIN_POINTS).slope > line.slope)
			return (struct trend){slope, last};
	}
	return (struct trend){line.slope, first};
}

/* The first point from which on all levels are within `margin` of the last. */
static size_t steady_since(const int64_t *levels, size_t count, int64_t margin)
{
	size_t first = count - 1;

	while (first && llabs(levels[first - 1] - levels[count - 1]) <= margin)
		first--;
	return first;
}

/* A flat plateau shows after two more points. A noisy one must last for half of them. */
size_t trend_plateau_start(const int64_t *levels, size_t count)
{
	int64_t rise = levels[count - 1] - levels[0];
	size_t flat, noisy;

	if (count < TREND_MIN_POINTS || rise <= 0)
		return 0;
	flat = steady_since(levels, count, rise / 20);
	noisy = steady_since(levels, count, rise / 4);
	if (count - flat > 2)
		return flat;
	return count - noisy > MAX(count / 2, 4) && rise >= levels[count - 1] / 4 ? noisy : 0;
}
