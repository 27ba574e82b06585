#include "daemon/query/engine/resident_history.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

#include "daemon/query/engine/json.h"
#include "daemon/query/engine/resident.h"
#include "daemon/query/engine/trend.h"

/* Less than this is the page-by-page creep that most programs have. */
#define LEAST_RISE_BYTES (1 << 20)
#define MAX_RISING ((size_t)100)

/* A sum over processes, or its change since the step before. */
struct level {
	__int128 rss, pss;
	int64_t running, measured, without_pss;
};

struct timeline {
	struct scope *scope;
	struct steps steps;
	struct level *changes;
	struct level last; /* of the process being read */
	int64_t processes, unmeasured;
};

/* The sum over one process's rising stacks. */
struct stack_rate {
	int64_t key;
	double per_ms;
};

struct history {
	struct steps steps;
	int64_t times_ms[TREND_MAX_POINTS]; /* 0 where nothing changed */
	struct residency points[TREND_MAX_POINTS];
};

static size_t step_at(struct steps steps, int64_t time_ms)
{
	return (size_t)(MAX(time_ms - steps.origin_ms, 0) / steps.step_ms);
}

static void add_signed(struct level *sum, const struct level *level, int sign)
{
	sum->rss += sign * level->rss;
	sum->pss += sign * level->pss;
	sum->running += sign * level->running;
	sum->measured += sign * level->measured;
	sum->without_pss += sign * level->without_pss;
}

static void set_level(struct timeline *timeline, int64_t time_ms, struct level level)
{
	struct level *change = &timeline->changes[MIN(step_at(timeline->steps, time_ms),
						      timeline->steps.count - 1)];

	add_signed(change, &timeline->last, -1);
	add_signed(change, &level, 1);
	timeline->last = level;
}

static void add_measurement(void *timeline, int64_t time_ms, const struct residency *residency)
{
	struct resident_sum one = {0};

	resident_add(&one, residency);
	if (one.rss.all != UNKNOWN)
		set_level(timeline, time_ms,
			  (struct level){one.rss.all, one.pss.all, 1, 1, one.without_pss});
}

static void add_process(void *argument, const struct process *process)
{
	struct timeline *timeline = argument;
	const struct range *range = timeline->steps.range;

	if (!process_runs_at(process, range->from_ms) || process->started_ms >= range->to_ms)
		return;
	timeline->last = (struct level){0};
	set_level(timeline, process->started_ms, (struct level){.running = 1});
	READ(residency, timeline->scope->report->reader, process, range, add_measurement, timeline);
	timeline->processes++;
	timeline->unmeasured += !timeline->last.measured;
	/* The timeline of one process ends with what it last had. */
	if (timeline->scope->has_allocated && !process_runs_at(process, range->to_ms))
		set_level(timeline, process->ended_ms, (struct level){0});
}

/* Turns the changes into sums. Returns the step with the most processes, for the choice of PSS. */
static struct resident_sum accumulate(struct timeline *timeline)
{
	struct level *levels = timeline->changes;
	struct resident_sum fullest = {0};

	for (size_t i = 0; i < timeline->steps.count; i++) {
		if (i)
			add_signed(&levels[i], &levels[i - 1], 1);
		if (levels[i].measured >= fullest.processes)
			fullest = (struct resident_sum){.processes = levels[i].measured,
							.without_pss = levels[i].without_pss};
	}
	return fullest;
}

bool resident_put_timeline(struct scope *scope, struct steps steps)
{
	struct report *report = scope->report;
	struct timeline timeline = {
		scope, steps,
		.changes = reader_allocated(report->reader,
					    calloc(steps.count, sizeof(struct level)))};
	struct resident_sum fullest;
	bool uses_pss;

	if (!timeline.changes)
		return false;
	scope_processes(scope, add_process, &timeline);
	fullest = accumulate(&timeline);
	uses_pss = resident_uses_pss(&fullest);
	for (size_t i = 0; i < steps.count && timeline.processes; i++) {
		const struct level *level = &timeline.changes[i];
		int64_t start_ms = steps.origin_ms + (int64_t)i * steps.step_ms;
		bool is_known = level->measured ||
				(!level->running && timeline.unmeasured < timeline.processes);
		int64_t bytes = (int64_t)MIN(uses_pss ? level->pss : level->rss, INT64_MAX);

		rows_put(report,
			 json_pack("{so so so}", "time",
				   time_to_json(MAX(start_ms, steps.range->from_ms)), "value",
				   optional_to_json(is_known ? bytes : UNKNOWN), "standard_error",
				   standard_error_to_json(is_known ? 0 : -1)));
	}
	json_object_set_new(report->result, "basis", json_string(uses_pss ? "pss" : "rss"));
	resident_warn(report, &fullest);
	if (timeline.unmeasured && timeline.unmeasured < timeline.processes)
		report_warn(report, json_sprintf("resident memory is not known for %" PRId64
						 " of %" PRId64 " processes, which are left out",
						 timeline.unmeasured, timeline.processes));
	free(timeline.changes);
	return timeline.processes;
}

static void add_point(void *argument, int64_t time_ms, const struct residency *residency)
{
	struct history *history = argument;
	size_t point = step_at(history->steps, time_ms);

	if (point < history->steps.count && residency->resident_bytes != UNKNOWN) {
		history->points[point] = *residency;
		history->times_ms[point] = MAX(time_ms, history->steps.origin_ms);
	}
}

/* NULL if the parts are not known. */
static const char *part_that_rose(const struct residency *first, const struct residency *last)
{
	int64_t anonymous = last->anonymous_bytes - first->anonymous_bytes,
		file = last->file_bytes - first->file_bytes,
		shared = last->shared_bytes - first->shared_bytes;

	if (first->anonymous_bytes == UNKNOWN || last->anonymous_bytes == UNKNOWN)
		return NULL;
	return anonymous >= MAX(file, shared) ? "anonymous" : file >= shared ? "file" : "shared";
}

struct resident_growth resident_growth_new(void)
{
	return (struct resident_growth){TABLE_OF(struct stack_rate), json_array()};
}

void resident_note_stack(struct resident_growth *growth, struct reader *reader,
			 const struct process *process, double per_ms)
{
	struct stack_rate *rate =
		reader_allocated(reader, table_insert(&growth->stack_rates, &process->row, NULL));

	if (rate)
		rate->per_ms += per_ms;
}

void resident_examine(struct resident_growth *growth, struct reader *reader,
		      const struct process *process, struct steps steps)
{
	const struct stack_rate *rate = table_find(&growth->stack_rates, &process->row);
	double stacks_per_ms = rate ? rate->per_ms : 0;
	size_t first = 0, last = steps.count - 1;
	struct history history = {.steps = steps};
	int64_t levels[TREND_MAX_POINTS], *times_ms = history.times_ms;
	struct trend trend;
	json_t *listed;

	assert(steps.count <= TREND_MAX_POINTS);
	READ(residency, reader, process, steps.range, add_point, &history);
	while (first < last && !times_ms[first])
		first++;
	for (size_t i = first; i <= last; i++) {
		if (i > first && !times_ms[i]) {
			history.points[i] = history.points[i - 1];
			times_ms[i] = MIN(steps.origin_ms + (int64_t)(i + 1) * steps.step_ms - 1,
					  process->reported_ms);
		}
		levels[i] = history.points[i].resident_bytes;
	}
	trend = trend_of(times_ms + first, levels + first, steps.count - first);
	if (trend.per_ms <= 2 * stacks_per_ms ||
	    levels[last] - levels[first + trend.first] < LEAST_RISE_BYTES)
		return;
	listed = json_array();
	for (size_t i = first; i <= last; i++)
		json_array_append_new(listed, json_integer(levels[i]));
	json_array_append_new(
		growth->rising,
		json_pack(
			"{so ss ss sf sf ss? so so sI so}", "pid", optional_to_json(process->pid),
			"service", process->series->service, "host", process->series->host,
			"bytes_per_second", trend.per_ms * SECOND_MS, "stacks_bytes_per_second",
			stacks_per_ms * SECOND_MS, "part",
			part_that_rose(&history.points[first + trend.first], &history.points[last]),
			"since", time_to_json(times_ms[first]), "until",
			time_to_json(times_ms[last]), "last_bytes", (json_int_t)levels[last],
			"levels", listed));
}

static bool comes_before(json_t *a, json_t *b)
{
	int order = ORDER(json_number_value(json_object_get(b, "bytes_per_second")),
			  json_number_value(json_object_get(a, "bytes_per_second")));

	return (order ? order : json_order_processes(a, b)) < 0;
}

void resident_answer(struct resident_growth *growth, struct report *report)
{
	json_t *rising = growth->rising;
	size_t most = MIN(rows_shown(report, json_array_size(rising)), MAX_RISING), index;
	json_t *fastest = json_array(), *each;

	json_array_foreach (rising, index, each) {
		size_t place = json_array_size(fastest);

		while (place && comes_before(each, json_array_get(fastest, place - 1)))
			place--;
		json_array_insert(fastest, place, each);
		json_array_remove(fastest, most);
	}
	json_object_set_new(report->result, "resident_rising", fastest);
	json_object_set_new(report->result, "resident_rising_count",
			    json_integer((json_int_t)json_array_size(rising)));
	json_decref(rising);
	table_free(&growth->stack_rates);
}
