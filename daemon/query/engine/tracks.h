/* The live bytes of each context of one process over time, as `growth` judges them. */
#pragma once

#include "daemon/query/engine/resident_history.h"
#include "daemon/query/engine/trend.h"

/* One context in one process: its level at the end of each stride. */
struct track {
	int64_t key;
	uint32_t changed; /* a bit for each point */
	int64_t levels[TREND_MAX_POINTS];
	float variances[TREND_MAX_POINTS];
};

struct tracks {
	const struct scope *scope;
	struct range range; /* the rows to read */
	int64_t origin_ms, stride_ms, times_ms[TREND_MAX_POINTS];
	size_t count; /* of points */
	struct table all;
};

/* Divides the process's time within the scope into strides. False if they are too few to judge. */
bool tracks_divide(struct tracks *tracks, const struct scope *scope, const struct process *process);

/* After tracks_divide, fills `times_ms` and `all`. The caller frees that table. */
void tracks_read(struct tracks *tracks, const struct process *process);

/* The sampling variance of what a track has gained since one of its points. */
double track_variance_since(const struct tracks *tracks, const struct track *track, size_t first);
