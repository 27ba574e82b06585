#include "daemon/query/engine/tracks.h"

#include <assert.h>
#include <math.h>

#include "daemon/query/engine/kinds.h"

static void add_level(void *argument, const struct series *series UNUSED,
		      const struct reading *reading)
{
	struct tracks *tracks = argument;
	size_t point = (size_t)(MAX(reading->time_ms - tracks->origin_ms, 0) / tracks->stride_ms);
	struct track *track;

	if (point >= tracks->count ||
	    !(track = reader_allocated(tracks->scope->report->reader,
				       table_insert(&tracks->all, &reading->context, NULL))))
		return;
	track->changed |= 1U << point;
	track->levels[point] = reading->live.bytes;
	track->variances[point] = (float)reading->live.bytes_variance;
	if (reading->time_ms >= tracks->origin_ms)
		tracks->times_ms[point] = MAX(tracks->times_ms[point], reading->time_ms);
}

/* The first mapping may come late, and its level was known to be 0 until then. */
static int64_t first_ms_of(const struct scope *scope, const struct series *series)
{
	int64_t first_ms = scope_first_ms_of(scope, (struct series_set){series, 1});

	if (scope->memory == MEMORY_HEAP)
		return first_ms;
	kinds_switch(scope->report, MEMORY_HEAP);
	first_ms = time_earlier(first_ms, scope_first_ms_of(scope, (struct series_set){series, 1}));
	kinds_switch(scope->report, scope->memory);
	return first_ms;
}

bool tracks_divide(struct tracks *tracks, const struct scope *scope, const struct process *process)
{
	const struct resolution *resolutions = scope->resolutions;
	struct range range = scope->range;
	int64_t first_ms = first_ms_of(scope, process->series);
	int64_t from_ms = MAX(MAX(range.from_ms, process->started_ms), first_ms);
	int64_t last_ms = MAX(MIN(range.to_ms - 1, process->reported_ms), from_ms);
	int64_t resolution = resolutions_finest_since(resolutions, from_ms), span_ms;

	while (resolution < RESOLUTION_COARSEST &&
	       (last_ms - from_ms) / resolutions[resolution + 1].span_ms >= TREND_MAX_POINTS)
		resolution++;
	span_ms = resolutions[resolution].span_ms;
	*tracks = (struct tracks){.scope = scope, .all = TABLE_OF(struct track)};
	tracks->origin_ms = window_start(from_ms, span_ms);
	tracks->stride_ms =
		((last_ms - tracks->origin_ms) / span_ms / TREND_MAX_POINTS + 1) * span_ms;
	tracks->count = (size_t)((last_ms - tracks->origin_ms) / tracks->stride_ms + 1);
	assert(tracks->count >= 1 && tracks->count <= TREND_MAX_POINTS);
	/* Drop the last point of a process that exited: what it frees at exit would hide a leak. */
	tracks->count -= process->state == PROCESS_EXITED && !process_runs_at(process, range.to_ms);
	range.from_ms = MAX(range.from_ms, tracks->origin_ms);
	scope_split(scope, &range, resolution);
	tracks->range = range;
	return tracks->count >= TREND_MIN_POINTS;
}

static void carry_forward(struct track *track, size_t count)
{
	for (size_t i = 1; i < count; i++) {
		if (track->changed & 1U << i)
			continue;
		track->levels[i] = track->levels[i - 1];
		track->variances[i] = track->variances[i - 1];
	}
}

void tracks_read(struct tracks *tracks, const struct process *process)
{
	static const struct scan all = {.detail = DETAIL_NONE};
	struct reader *reader = tracks->scope->report->reader;

	READ(levels, reader, (struct process_set){process, 1}, tracks->range.from_ms, &all,
	     add_level, tracks);
	READ(level_changes, reader, process, &tracks->range, &all, add_level, tracks);
	/* A point's time is that of its last change, or else the end of its stride. */
	for (size_t i = 0; i < tracks->count; i++)
		if (!tracks->times_ms[i])
			tracks->times_ms[i] =
				MIN(tracks->origin_ms + (int64_t)(i + 1) * tracks->stride_ms - 1,
				    process->reported_ms);
	TABLE_FOREACH (struct track, track, &tracks->all)
		carry_forward(track, tracks->count);
}

double track_variance_since(const struct tracks *tracks, const struct track *track, size_t first)
{
	return fabs((double)track->variances[tracks->count - 1] - track->variances[first]);
}
