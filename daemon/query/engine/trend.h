/* Tells a level that keeps rising from one that churns, has levelled off, or rose once. */
#pragma once

#include "proto/base/base.h"

#define TREND_MIN_POINTS ((size_t)4)
#define TREND_MAX_POINTS 32

struct trend {
	double per_ms; /* 0 unless it keeps rising */
	size_t first;  /* of the points that the rate is taken from */
};

/* The points are about evenly spaced in time, earliest first. */
struct trend trend_of(const int64_t *times_ms, const int64_t *levels, size_t count);

/*
 * For a level that does not keep rising: the first point of the plateau that it has risen to, or 0
 * if there is none.
 */
size_t trend_plateau_start(const int64_t *levels, size_t count);
