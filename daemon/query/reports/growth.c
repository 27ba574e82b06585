/* Finds the contexts whose live bytes keep rising, in each process separately. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "daemon/query/engine/gate_growth.h"
#include "daemon/query/engine/json.h"
#include "daemon/query/engine/kinds.h"
#include "daemon/query/engine/plateaus.h"
#include "daemon/query/engine/sorting.h"
#include "daemon/query/engine/tracks.h"

static const char *const columns[] = {"rate", "reached", "processes", SITE_COLUMN, NULL};

struct rising_context {
	struct hash128 key; /* the same as in struct sums */
	int64_t context;
	int64_t processes;
	double ms, bytes, variance; /* of the rises that the rates are taken from */
	double steepest_per_ms;
	json_t *steepest;
	struct sort_value sorted;
};

/* Of one kind of memory. */
struct growth {
	struct scope scope;
	struct reader *reader;
	struct keys keys;
	struct table rising, *plateaus;
	struct resident_growth *resident;
	struct growth_gate *gate;
	struct sums sums;
	struct full_rows rows;
	size_t taken; /* how many of the rising contexts the answer has had */
	int64_t examined, too_short;
	struct tracks tracks; /* of the process being read */
};

static json_t *track_to_json(const struct growth *growth, const struct process *process,
			     const struct track *track)
{
	json_t *levels = json_array();

	for (size_t i = 0; i < growth->tracks.count; i++)
		json_array_append_new(levels, json_integer(track->levels[i]));
	return json_pack("{so ss ss so so sI so}", "pid", optional_to_json(process->pid), "service",
			 process->series->service, "host", process->series->host, "since",
			 time_to_json(growth->tracks.times_ms[0]), "until",
			 time_to_json(growth->tracks.times_ms[growth->tracks.count - 1]),
			 "last_bytes", (json_int_t)track->levels[growth->tracks.count - 1],
			 "levels", levels);
}

/* A rise of less than twice its standard error may be only a few samples that happened to stay. */
static void look_for_plateau(struct growth *growth, const struct process *process,
			     const struct track *track)
{
	size_t last = growth->tracks.count - 1,
	       start = trend_plateau_start(track->levels, growth->tracks.count);
	struct plateau plateau = {.context = track->key,
				  .risen_bytes = track->levels[last] - track->levels[0]};
	double error = sqrt(track_variance_since(&growth->tracks, track, 0));
	const char *name;

	if (!start || (double)plateau.risen_bytes < 2 * error ||
	    !scope_admits(&growth->scope, track->key))
		return;
	plateau.key = keys_of(&growth->keys, process->series, track->key, &name);
	plateau.details = track_to_json(growth, process, track);
	json_object_set_new(plateau.details, "kind",
			    json_string(memory_kind_names[growth->scope.memory]));
	json_object_set_new(plateau.details, "level_since",
			    time_to_json(growth->tracks.times_ms[start]));
	json_object_set_new(plateau.details, "standard_error",
			    standard_error_to_json(error * error));
	plateaus_add(growth->scope.report, growth->plateaus, plateau);
}

static void judge(struct growth *growth, const struct process *process, const struct track *track)
{
	size_t last = growth->tracks.count - 1;
	struct rising_context *rising;
	struct trend trend;
	struct hash128 key;
	const char *name;
	double ms, variance;

	trend = trend_of(growth->tracks.times_ms, track->levels, growth->tracks.count);
	if (trend.per_ms <= 0)
		look_for_plateau(growth, process, track);
	if (trend.per_ms <= 0 || !scope_admits(&growth->scope, track->key))
		return;
	resident_note_stack(growth->resident, growth->reader, process, trend.per_ms);
	key = keys_of(&growth->keys, process->series, track->key, &name);
	if (!(rising = reader_allocated(growth->reader, table_insert(&growth->rising, &key, NULL))))
		return;
	ms = (double)(growth->tracks.times_ms[last] - growth->tracks.times_ms[trend.first]);
	variance = track_variance_since(&growth->tracks, track, trend.first);
	growth_gate_note_stack(growth->gate, process, track->key, trend.per_ms * SECOND_MS,
			       variance / (ms * ms) * SECOND_MS * SECOND_MS);
	rising->context = track->key;
	rising->processes++;
	rising->ms += ms;
	rising->bytes += trend.per_ms * ms;
	rising->variance += variance;
	if (trend.per_ms > rising->steepest_per_ms) {
		rising->steepest_per_ms = trend.per_ms;
		json_decref(rising->steepest);
		rising->steepest = track_to_json(growth, process, track);
	}
}

static void add_process(void *argument, const struct process *process)
{
	struct growth *growth = argument;

	if (process->series->imported)
		return;
	if (!tracks_divide(&growth->tracks, &growth->scope, process)) {
		growth->too_short++;
		return;
	}
	growth->examined++;
	tracks_read(&growth->tracks, process);
	growth_gate_note_process(growth->gate, process, &growth->tracks);
	TABLE_FOREACH (struct track, track, &growth->tracks.all)
		judge(growth, process, track);
	table_free(&growth->tracks.all);
}

static void add_resident(void *argument, const struct process *process)
{
	struct growth *growth = argument;
	struct tracks *tracks = &growth->tracks;

	if (!process->series->imported && tracks_divide(tracks, &growth->scope, process))
		resident_examine(growth->resident, growth->reader, process,
				 (struct steps){&tracks->range, tracks->origin_ms,
						tracks->stride_ms, tracks->count});
}

static struct sort_value sort_value_of(struct report *report, const struct rising_context *rising)
{
	size_t column = (size_t)sorting_column(report, columns);
	double numbers[] = {rising->bytes / rising->ms,
			    json_number_value(json_object_get(rising->steepest, "last_bytes")),
			    (double)rising->processes};

	return column < COUNT_OF(numbers) ? (struct sort_value){numbers[column], NULL}
					  : sorting_site(report, rising->context);
}

static int by_rank(const void *left, const void *right, void *argument)
{
	const struct rising_context *a = left, *b = right;
	struct report *report = argument;
	int order = sorting_order(report->request, a->sorted, b->sorted);

	order = order ? order : ORDER(b->bytes / b->ms, a->bytes / a->ms);
	return order ? order : keys_order_contexts(report->reader, a->context, b->context);
}

/* `row` is NULL where the process has ended, since levels alone then make no row. */
static void put_rising(const struct sums *sums, const struct full_row *row,
		       const struct rising_context *rising)
{
	struct full_row ended = {
		.sum = {.context = rising->context,
			.figures = figures_new(scope_counts_allocations(sums->scope), true)}};

	ended.sum.name = row ? NULL : keys_context_id(sums->scope->report->reader, rising->context);
	answer_put_row(sums, row ? row : &ended,
		       json_pack("{ss s{sf sf sI sO}}", "kind",
				 memory_kind_names[sums->scope->memory], "growth",
				 "bytes_per_second", rising->bytes / rising->ms * SECOND_MS,
				 "standard_error",
				 fmin(sqrt(rising->variance), 0x1p62) / rising->ms * SECOND_MS,
				 "processes", (json_int_t)rising->processes, "steepest",
				 rising->steepest));
	free(ended.sum.name);
}

/* Returns false, with nothing to free, for a further kind of which nothing is stored. */
static bool examine(struct growth *growth, struct report *report, struct table *plateaus,
		    struct resident_growth *resident, struct growth_gate *gate, bool is_further)
{
	*growth = (struct growth){.reader = report->reader,
				  .rising = TABLE_OF(struct rising_context),
				  .plateaus = plateaus,
				  .resident = resident,
				  .gate = gate,
				  .rows.sums = &growth->sums};
	scope_find(&growth->scope, report, &report->request->filter);
	if (is_further && scope_first_ms(&growth->scope) == UNKNOWN) {
		scope_close(&growth->scope);
		return false;
	}
	scope_settle(&growth->scope);
	growth->keys = keys_within(&growth->scope, GROUP_STACK);
	scope_processes(&growth->scope, add_process, growth);
	TABLE_FOREACH (struct rising_context, rising, &growth->rising)
		rising->sorted = sort_value_of(report, rising);
	table_sort(&growth->rising, by_rank, report);
	sums_collect(&growth->sums, &growth->scope, keys_within(&growth->scope, GROUP_STACK),
		     DETAIL_NONE, NULL);
	for (size_t i = 0; i < rows_shown(report, growth->rising.count); i++)
		full_rows_list(&growth->rows,
			       sums_find(&growth->sums, table_at(&growth->rising, i)));
	return true;
}

static void free_growth(struct growth *growth)
{
	full_rows_free(&growth->rows);
	sums_free(&growth->sums);
	TABLE_FOREACH (struct rising_context, rising, &growth->rising)
		json_decref(rising->steepest);
	table_free(&growth->rising);
	keys_free(&growth->keys);
	scope_close(&growth->scope);
}

static const struct rising_context *next_rising(const struct growth *growth)
{
	return growth->taken < growth->rising.count ? table_at(&growth->rising, growth->taken)
						    : NULL;
}

static void put_next(struct report *report, struct growth *kinds, size_t kind_count)
{
	struct growth *first = kinds;

	for (struct growth *each = kinds + 1; each < kinds + kind_count; each++)
		if (next_rising(each) &&
		    (!next_rising(first) ||
		     by_rank(next_rising(each), next_rising(first), report) < 0))
			first = each;
	kinds_switch(report, first->scope.memory);
	put_rising(&first->sums, full_rows_at(&first->rows, first->taken), next_rising(first));
	first->taken++;
}

/* The totals and the counts of processes are those of the first kind. */
static int report_growth(struct report *report)
{
	struct table plateaus = TABLE_OF(struct plateau);
	struct resident_growth resident;
	struct growth_gate gate;
	struct growth kinds[MEMORY_SUMMED_COUNT], *first = kinds;
	size_t kind_count = 1, count = 0, held = 0;

	if (sorting_column(report, columns) < 0)
		return -EINVAL;
	resident = resident_growth_new();
	gate = growth_gate_new(report);
	report->by_host = true;
	examine(first, report, &plateaus, &resident, &gate, false);
	if (!report->request->has_kind) {
		kinds_switch(report, MEMORY_MMAP);
		kind_count += examine(&kinds[1], report, &plateaus, &resident, &gate, true);
	}
	for (size_t i = 0; i < kind_count; i++) {
		count += kinds[i].rising.count;
		held += kinds[i].sums.rows.count;
	}
	for (size_t i = 0; i < rows_shown(report, count) && !reader_failed(report->reader); i++)
		put_next(report, kinds, kind_count);
	kinds_switch(report, first->scope.memory);
	/* Only all stacks together can explain RSS. */
	if (!report->request->has_kind && !scope_narrows_contexts(&first->scope))
		scope_processes(&first->scope, add_resident, first);
	report->result = json_pack(
		"{s{sI sI sI}}", "processes", "examined", (json_int_t)first->examined, "too_short",
		(json_int_t)first->too_short, "least_time",
		(json_int_t)TREND_MIN_POINTS * first->scope.resolutions[RESOLUTION_FINEST].span_ms);
	plateaus_answer(report, &plateaus);
	resident_answer(&resident, report);
	answer_add_summary(&first->sums, held || count);
	growth_gate_judge(&gate);
	rows_end(report, count);
	for (size_t i = 0; i < kind_count; i++)
		free_growth(&kinds[i]);
	return 0;
}

ROUTE(growth) = {"GET", "/v1/growth", GROWTH_TAKES, report_growth, NULL};
