/* One metric over time. */
#include <assert.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "daemon/query/engine/idle.h"
#include "daemon/query/engine/json.h"
#include "daemon/query/engine/kinds.h"
#include "daemon/query/engine/moments.h"
#include "daemon/query/engine/resident_history.h"
#include "daemon/query/engine/sides.h"

struct point {
	struct sum sum;
	__int128 level_change; /* since the point before */
	double variance_change;
	__int128 watched_bytes; /* for idle-bytes */
	bool is_unknown;
};

struct timeline {
	struct scope scope;
	struct reader *reader;
	const struct metric *metric;
	struct scan scan;
	struct range range; /* split into resolutions no coarser than a step */
	int64_t origin_ms, step_ms, end_ms;
	struct point *points;
	size_t count;
	struct table levels; /* of the process being read */
};

struct level {
	int64_t key;
	int64_t value;
	double variance;
};

struct activity {
	int64_t now_ms, first_ms, last_ms;
};

static void add_activity(void *argument, const struct process *process)
{
	struct activity *activity = argument;

	activity->first_ms = MIN(activity->first_ms, process->started_ms);
	activity->last_ms =
		MAX(activity->last_ms,
		    process->ended_ms == UNKNOWN ? activity->now_ms : process->ended_ms);
}

/* Where the request gives no --since or --until, use the start or the end of the data. */
static void find_range(struct timeline *timeline, int64_t now_ms)
{
	const struct scope *scope = &timeline->scope;
	struct activity activity = {now_ms, now_ms, UNKNOWN};
	struct filter filter = scope->filter;
	bool ends_with_data =
		!scope->has_allocated || (filter.since_ms == UNKNOWN && filter.until_ms == UNKNOWN);

	scope_processes(scope, add_activity, &activity);
	if (filter.since_ms == UNKNOWN) {
		int64_t first_ms = scope_first_ms(scope);

		filter.since_ms = scope->has_allocated && first_ms != UNKNOWN
					  ? first_ms
					  : MAX(first_ms, activity.first_ms);
		if (filter.until_ms != UNKNOWN)
			filter.since_ms = MIN(filter.since_ms, filter.until_ms);
	}
	timeline->range = scope_cover(scope, &filter);
	timeline->end_ms =
		MIN(timeline->range.to_ms - 1,
		    ends_with_data && activity.last_ms != UNKNOWN ? activity.last_ms : now_ms);
	timeline->end_ms = MAX(timeline->end_ms, timeline->range.from_ms);
}

static int64_t count_steps(const struct timeline *timeline, int64_t step_ms)
{
	return timeline->end_ms / step_ms - timeline->range.from_ms / step_ms + 1;
}

static int64_t choose_step(const struct timeline *timeline, int64_t span_ms, int64_t most)
{
	static const int64_t round_seconds[] = {1,   2,	  5,	10,   15,   30,	   60,	  120,	300,
						600, 900, 1800, 3600, 7200, 10800, 21600, 43200};
	int64_t step_ms = span_ms;

	for (size_t i = 0; i < COUNT_OF(round_seconds) && count_steps(timeline, step_ms) > most;
	     i++)
		if (round_seconds[i] * SECOND_MS % span_ms == 0)
			step_ms = round_seconds[i] * SECOND_MS;
	while (count_steps(timeline, step_ms) > most)
		step_ms = step_ms < DAY_MS ? DAY_MS : step_ms * 2;
	return step_ms;
}

static int divide(struct timeline *timeline, const struct request *request, struct problem *problem)
{
	const struct resolution *resolutions = timeline->scope.resolutions;
	int64_t resolution = resolutions_finest_since(resolutions, timeline->range.from_ms);
	int64_t span_ms = resolutions[resolution].span_ms;

	timeline->step_ms = request->step_ms ? window_start(request->step_ms + span_ms - 1, span_ms)
					     : choose_step(timeline, span_ms, request->points);
	if (count_steps(timeline, timeline->step_ms) > REQUEST_MAX_POINTS) {
		problem_describe(problem, "that step gives more than %d points",
				 REQUEST_MAX_POINTS);
		problem_hint(problem, "give a longer --step, or a shorter range");
		return -EINVAL;
	}
	while (resolution < RESOLUTION_COARSEST &&
	       timeline->step_ms % resolutions[resolution + 1].span_ms == 0)
		resolution++;
	scope_split(&timeline->scope, &timeline->range, resolution);
	timeline->origin_ms = window_start(timeline->range.from_ms, timeline->step_ms);
	timeline->count = (size_t)count_steps(timeline, timeline->step_ms);
	if (!(timeline->points = calloc(timeline->count, sizeof(struct point))))
		return problem_set(problem, -ENOMEM, "out of memory");
	for (size_t i = 0; i < timeline->count; i++)
		timeline->points[i].sum.figures = figures_new(true, false);
	return 0;
}

static struct point *point_at(const struct timeline *timeline, int64_t time_ms)
{
	size_t index = (size_t)(MAX(time_ms - timeline->origin_ms, 0) / timeline->step_ms);

	assert(timeline->count > 0);
	return &timeline->points[MIN(index, timeline->count - 1)];
}

static void add_window(void *argument, const struct series *series UNUSED,
		       const struct reading *reading)
{
	struct timeline *timeline = argument;

	if (scope_admits(&timeline->scope, reading->context))
		sum_add(&point_at(timeline, reading->time_ms)->sum, reading);
}

static struct measurement level_in(const struct timeline *timeline, const struct reading *reading)
{
	struct sum sum = {.figures = figures_new(false, true)};

	sum_add(&sum, reading);
	/* Idle bytes are the live ones of their own kind of memory. */
	return (timeline->metric == &metric_idle_bytes ? &metric_live_bytes : timeline->metric)
		->read(&sum.figures);
}

static void change_level(struct point *point, struct level *level, int64_t value, double variance)
{
	point->level_change += value - level->value;
	point->variance_change += variance - level->variance;
	level->value = value;
	level->variance = variance;
}

static void add_level(void *argument, const struct series *series UNUSED,
		      const struct reading *reading)
{
	struct timeline *timeline = argument;
	struct measurement measured = level_in(timeline, reading);
	struct level *level;

	if (scope_admits(&timeline->scope, reading->context) &&
	    (level = reader_allocated(timeline->reader,
				      table_insert(&timeline->levels, &reading->context, NULL))))
		change_level(point_at(timeline, reading->time_ms), level, measured.amount,
			     measured.variance);
}

static void add_process(void *argument, const struct process *process)
{
	struct timeline *timeline = argument;
	const struct scan each = {.detail = DETAIL_NONE, .contexts = timeline->scan.contexts};

	if (scope_sums_up(&timeline->scope, process))
		return;
	READ(levels, timeline->reader, (struct process_set){process, 1}, timeline->range.from_ms,
	     &each, add_level, timeline);
	READ(level_changes, timeline->reader, process, &timeline->range, &each, add_level,
	     timeline);
	/* The timeline of one process ends with what it last held. */
	if (timeline->scope.has_allocated && !process_runs_at(process, timeline->range.to_ms))
		TABLE_FOREACH (struct level, level, &timeline->levels)
			change_level(point_at(timeline, process->ended_ms), level, 0, 0);
	table_free(&timeline->levels);
}

static void add_summed_change(void *argument, const struct series *series UNUSED,
			      const struct reading *reading)
{
	struct timeline *timeline = argument;
	struct measurement measured = level_in(timeline, reading);
	struct point *point = point_at(timeline, reading->time_ms);

	if (!scope_admits(&timeline->scope, reading->context))
		return;
	point->level_change += measured.amount;
	point->variance_change += measured.variance;
}

static void add_unfreed(void *argument, const struct series *series UNUSED,
			const struct reading *reading)
{
	struct timeline *timeline = argument;

	if (scope_admits(&timeline->scope, reading->context))
		tally_add(&point_at(timeline, reading->time_ms)->sum.figures.moment,
			  &reading->live);
}

static void add_height(void *argument, const struct process *process UNUSED, int64_t context UNUSED,
		       const struct peak *peak)
{
	struct figures *figures = &point_at(argument, peak->time_ms)->sum.figures;

	if (!figures->has_moment || peak->bytes > figures->moment.bytes ||
	    (peak->bytes == figures->moment.bytes &&
	     peak->variance > figures->moment.bytes_variance))
		figures->moment =
			(struct tally){.bytes = peak->bytes, .bytes_variance = peak->variance};
	figures->has_moment = true;
}

/* A step in which no process reported has no peak. One in which none ended has 0 unfreed. */
static void read_moments(struct timeline *timeline)
{
	struct scope *scope = &timeline->scope;
	bool is_peak = timeline->metric->kind == METRIC_PEAK;
	bool has_ends = !is_peak && unfreed_process_count(scope);

	for (size_t i = 0; i < timeline->count; i++) {
		timeline->points[i].sum.figures.moment_metric = timeline->metric;
		timeline->points[i].sum.figures.has_moment = has_ends;
	}
	if (!is_peak)
		READ(unfreed, timeline->reader, series_set_of(&scope->series), &timeline->range,
		     &timeline->scan, add_unfreed, timeline);
	else if (!timeline->scan.contexts && !scope_narrows_contexts(scope))
		peaks_read_heights(scope, &timeline->range, add_height, timeline);
	else
		report_warn(
			scope->report,
			json_string(
				"peaks over time are those of whole processes; for single stacks, give --by live-bytes"));
}

static void read_levels(struct timeline *timeline)
{
	struct scope *scope = &timeline->scope;

	scope_processes(scope, add_process, timeline);
	if (kinds_shows_inherited(scope)) {
		kinds_switch(scope->report, MEMORY_ELSEWHERE);
		scope_processes(scope, add_process, timeline);
		kinds_switch(scope->report, MEMORY_HEAP);
	}
	scope_summed_levels(scope, timeline->range.from_ms, &timeline->scan, add_summed_change,
			    timeline);
	READ(summed_live, timeline->reader, series_set_of(&scope->sums), &timeline->range,
	     &timeline->scan, add_summed_change, timeline);
}

/* A point is unknown if bytes were live then, and none of them could be judged. */
static void read_idle_levels(struct timeline *timeline)
{
	static const enum memory_kind kinds[] = {MEMORY_HEAP, MEMORY_WATCHED, MEMORY_UNJUDGED};
	struct report *report = timeline->scope.report;

	for (size_t kind = 0; kind < COUNT_OF(kinds); kind++) {
		__int128 level = 0;

		kinds_switch(report, kinds[kind]);
		read_levels(timeline);
		for (struct point *point = timeline->points;
		     point < timeline->points + timeline->count; point++) {
			level += point->level_change;
			if (kinds[kind] == MEMORY_HEAP)
				point->is_unknown = level || !scope_has_idle(&timeline->scope);
			else if (kinds[kind] == MEMORY_WATCHED)
				point->watched_bytes = level;
			else
				point->is_unknown &= point->watched_bytes <= level;
			point->level_change = 0;
			point->variance_change = 0;
		}
	}
	kinds_switch(report, idle_kind(report->request));
	read_levels(timeline);
	kinds_switch(report, MEMORY_HEAP);
}

static void read_points(struct timeline *timeline)
{
	struct scope *scope = &timeline->scope;
	struct scan *scan = &timeline->scan;

	scan->merges = scope_merges(scope, MERGE_SERIES | MERGE_CONTEXTS);
	if (metric_is_of_moment(timeline->metric)) {
		read_moments(timeline);
	} else if (timeline->metric == &metric_idle_bytes) {
		read_idle_levels(timeline);
	} else if (timeline->metric->kind == METRIC_LEVEL) {
		read_levels(timeline);
	} else if (scope->has_allocated) {
		READ(windows, timeline->reader, series_set_of(&scope->series), &timeline->range,
		     scan, add_window, timeline);
	}
}

static void put_points(const struct timeline *timeline, const struct figures *total)
{
	bool has_live = scope_has_live(&timeline->scope);
	bool lacks_metric = (total->lacks_counts && timeline->metric->unit == UNIT_BLOCKS) ||
			    (timeline->metric->kind == METRIC_ADDS &&
			     timeline->scope.all_dumps & DUMP_LACKS_ALLOCATED);
	double level_variance = 0;
	__int128 level = 0;

	for (size_t i = 0; i < timeline->count; i++) {
		const struct point *point = &timeline->points[i];
		int64_t start_ms = timeline->origin_ms + (int64_t)i * timeline->step_ms;
		int64_t value = metric_value(timeline->metric, &point->sum.figures);
		double variance = timeline->metric->read(&point->sum.figures).variance;

		level += point->level_change;
		level_variance = level ? fmax(level_variance + point->variance_change, 0) : 0;
		if (timeline->metric->kind == METRIC_LEVEL && has_live && !point->is_unknown) {
			value = (int64_t)MIN(level, INT64_MAX);
			variance = level_variance;
		}
		if (lacks_metric)
			value = UNKNOWN;
		rows_put(timeline->scope.report,
			 json_pack("{so so so}", "time",
				   time_to_json(MAX(start_ms, timeline->range.from_ms)), "value",
				   optional_to_json(value), "standard_error",
				   standard_error_to_json(value == UNKNOWN || total->lacks_errors
								  ? -1
								  : variance)));
	}
}

static void answer(struct timeline *timeline, struct report *report, const char *id)
{
	struct scope *scope = &timeline->scope;
	bool has_matches;
	struct sums sums;

	sums_collect(&sums, scope, keys_within(scope, GROUP_SERVICE), DETAIL_NONE,
		     timeline->scan.contexts);
	has_matches = sums.rows.count;
	report->result = json_pack("{ss ss? sI}", "by", timeline->metric->name, "context", id,
				   "step", (json_int_t)timeline->step_ms);
	if (timeline->metric == &metric_resident_bytes) {
		has_matches = resident_put_timeline(
			scope, (struct steps){&timeline->range, timeline->origin_ms,
					      timeline->step_ms, timeline->count});
	} else {
		bool has_levels = false;

		read_points(timeline);
		for (size_t i = 0; i < timeline->count; i++)
			has_levels |= timeline->points[i].level_change != 0;
		if (!has_levels)
			unfreed_suggest(scope, timeline->metric);
		/* A context that holds nothing at the end may have held memory before. */
		has_matches |= has_levels;
		if (has_matches)
			put_points(timeline, &sums.total.figures);
	}
	answer_add_summary(&sums, has_matches);
	json_object_set_new(report->result, "range",
			    range_to_json(&timeline->range, report->request->now_ms));
	rows_end(report, report->rows.count);
	sums_free(&sums);
}

static int report_timeline(struct report *report)
{
	const struct request *request = report->request;
	const struct metric *metric = request_metric(request);
	struct timeline timeline = {.reader = report->reader,
				    .metric = metric,
				    .scan = {.detail = detail_for(metric), .by_window = true},
				    .levels = TABLE_OF(struct level)};
	char id[CONTEXT_ID_SIZE];
	struct buf handles = {0};
	int rc;

	if (request->filter.pid != UNKNOWN && metric->kind != METRIC_LEVEL &&
	    metric->kind != METRIC_PEAK) {
		problem_describe(report->problem,
				 "one process has only its live figures and peaks over time");
		problem_hint(
			report->problem,
			"give --by live-bytes, live-objects or peak-bytes, or leave --pid out");
		return -EINVAL;
	}
	if (request->context) {
		if ((rc = report_find_context(report, id)) < 0)
			return rc;
		READ(context_handles, report->reader, id, &handles);
		timeline.scan.contexts = &handles;
	}
	report->by_host |= metric == &metric_resident_bytes;
	side_open(&timeline.scope, report);
	find_range(&timeline, request->now_ms);
	if ((rc = divide(&timeline, request, report->problem)) == 0)
		answer(&timeline, report, request->context ? id : NULL);
	free(timeline.points);
	scope_close(&timeline.scope);
	buf_free(&handles);
	return rc;
}

ROUTE(timeline) = {"GET", "/v1/timeline", TIMELINE_TAKES, report_timeline, NULL};
