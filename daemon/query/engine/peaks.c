/* peak-bytes. Peaks of different processes do not coincide, so the highest one is the answer. */
#include <stdlib.h>

#include "daemon/query/engine/json.h"
#include "daemon/query/engine/kinds.h"
#include "daemon/query/engine/moments.h"

/* The stacks of a process that keeps growing can be a little older than its height. */
#define TOLERANCE_PART 50

struct listing {
	struct reader *reader;
	struct buf all; /* struct process, without their texts */
};

struct heights {
	struct process_set processes;
	struct peak *highest;
};

struct stack_level {
	int64_t context;
	struct peak peak;
};

struct stack_levels {
	struct reader *reader;
	struct buf all; /* struct stack_level, all of one moment */
	int64_t time_ms, bytes;
};

static void list_process(void *argument, const struct process *process)
{
	struct listing *listing = argument;

	reader_push(listing->reader, &listing->all, process, sizeof *process);
}

static struct process_set list_processes(const struct scope *scope, struct listing *listing)
{
	*listing = (struct listing){.reader = scope->report->reader};
	scope_processes(scope, list_process, listing);
	return (struct process_set){BUF_ITEMS(&listing->all, struct process),
				    BUF_COUNT(&listing->all, struct process)};
}

void peaks_read_heights(struct scope *scope, const struct range *range, peak_visitor *visit,
			void *argument)
{
	struct listing listing;
	struct process_set processes = list_processes(scope, &listing);

	READ(peaks, listing.reader, processes, range, false, visit, argument);
	buf_free(&listing.all);
}

static void keep_highest(void *argument, const struct process *process, int64_t context UNUSED,
			 const struct peak *peak)
{
	struct heights *heights = argument;
	struct peak *highest = &heights->highest[process - heights->processes.all];

	if (peak_is_higher(peak, highest))
		*highest = *peak;
}

void peaks_of_processes(struct scope *scope, struct process_set processes, struct peak *peaks)
{
	enum memory_kind before = kinds_switch(scope->report, MEMORY_HEAP);

	for (size_t i = 0; i < processes.count; i++)
		peaks[i] = (struct peak){.bytes = UNKNOWN};
	READ(peaks, scope->report->reader, processes, &scope->range, false, keep_highest,
	     &(struct heights){processes, peaks});
	kinds_switch(scope->report, before);
}

/* A cluster also has the stacks of the day's earlier peaks, so only the latest are kept. */
static void add_stack_level(void *argument, const struct process *process UNUSED, int64_t context,
			    const struct peak *peak)
{
	struct stack_levels *levels = argument;

	if (peak->time_ms > levels->time_ms) {
		buf_truncate(&levels->all, 0);
		levels->time_ms = peak->time_ms;
		levels->bytes = 0;
	}
	if (peak->time_ms < levels->time_ms)
		return;
	reader_push(levels->reader, &levels->all, &(struct stack_level){context, *peak},
		    sizeof(struct stack_level));
	levels->bytes = saturating_add(levels->bytes, peak->bytes);
}

static bool are_short(const struct stack_levels *levels, const struct peak *peak)
{
	return levels->bytes < peak->bytes - peak->bytes / TOLERANCE_PART;
}

static void add_reported_level(void *argument, const struct series *series UNUSED,
			       const struct reading *reading)
{
	struct stack_levels *levels = argument;

	add_stack_level(
		levels, NULL, reading->context,
		&(struct peak){levels->time_ms, reading->live.bytes, reading->live.bytes_variance});
}

/* Returns whether it has found the stacks of this peak. The time is that of the day's stacks. */
static bool read_stacks(const struct scope *scope, const struct process *process,
			const struct peak *peak, struct stack_levels *levels)
{
	int64_t day_ms = window_start(peak->time_ms, DAY_MS);
	struct range day = {
		day_ms, day_ms + DAY_MS, 1, {{RESOLUTION_COARSEST, day_ms, day_ms + DAY_MS}}};

	*levels = (struct stack_levels){.reader = scope->report->reader, .time_ms = UNKNOWN};
	READ(peaks, levels->reader, (struct process_set){process, 1}, &day, true, add_stack_level,
	     levels);
	if (levels->time_ms == peak->time_ms ||
	    (levels->time_ms >= scope->range.from_ms && levels->time_ms < scope->range.to_ms &&
	     !are_short(levels, peak)))
		return true;
	/* If the process held just that much at a report, its levels are the stacks. */
	buf_truncate(&levels->all, 0);
	levels->bytes = 0;
	READ(levels, levels->reader, (struct process_set){process, 1}, peak->time_ms + 1,
	     &(struct scan){.detail = DETAIL_NONE}, add_reported_level, levels);
	return levels->bytes == peak->bytes;
}

/* The count only tells a comparison that the tally is not empty. */
static struct tally tally_of(const struct peak *peak)
{
	return (struct tally){.count = 1, .bytes = peak->bytes, .bytes_variance = peak->variance};
}

static bool is_wanted(struct scope *scope, const struct buf *contexts, int64_t context)
{
	return (!contexts || bsearch(&context, contexts->data, BUF_COUNT(contexts, int64_t),
				     sizeof context, id_order)) &&
	       scope_admits(scope, context);
}

static void warn_of_missing_stacks(struct report *report, const struct stack_levels *levels)
{
	json_t *time = time_to_json(levels->time_ms);

	if (levels->time_ms == UNKNOWN)
		report_warn(report, json_string("only the height of this peak is stored, "
						"and not its stacks"));
	else
		report_warn(
			report,
			json_sprintf("stacks are kept only for each process's highest peak of a "
				     "day, and that was at %s; widen the range to include it",
				     json_string_value(time)));
	json_decref(time);
}

/* Sets what the wanted stacks held at a peak, and gives each its row if `adds_rows`. */
static void sum_stacks(struct sums *sums, const struct buf *contexts, bool adds_rows,
		       const struct process *process, const struct peak *peak,
		       struct figures *figures)
{
	struct report *report = sums->scope->report;
	bool warns = report->request->by == &metric_peak_bytes;
	struct stack_levels levels;

	figures->moment = (struct tally){0};
	figures->has_moment = read_stacks(sums->scope, process, peak, &levels);
	if (warns && !figures->has_moment)
		warn_of_missing_stacks(report, &levels);
	for (size_t i = 0; figures->has_moment && i < BUF_COUNT(&levels.all, struct stack_level);
	     i++) {
		const struct stack_level *level = &BUF_ITEMS(&levels.all, struct stack_level)[i];
		struct tally tally = tally_of(&level->peak);
		struct sum *row;

		if (!is_wanted(sums->scope, contexts, level->context))
			continue;
		tally_add(&figures->moment, &tally);
		if (adds_rows && (row = sums_place(sums, process->series, level->context)))
			tally_add(&row->figures.moment, &tally);
	}
	if (warns && figures->has_moment && are_short(&levels, peak))
		report_warn(report, json_string("the stacks make up less than 98% of this peak; "
						"if the process still runs, ask again shortly"));
	buf_free(&levels.all);
}

/* Whether the process at `index` beats the one at `best`, in the same order in every database. */
static bool beats(const struct heights *heights, size_t index, size_t best)
{
	const struct peak *a = &heights->highest[index], *b = &heights->highest[best];

	return peak_is_higher(a, b) ||
	       (!peak_is_higher(b, a) &&
		process_order(&heights->processes.all[index], &heights->processes.all[best]) < 0);
}

/* Without a choice of stacks, the figure is the height itself, whose stacks need not be stored. */
static void set_figures(struct sums *sums, const struct buf *contexts,
			const struct heights *heights, size_t index, struct figures *figures)
{
	if (contexts || scope_narrows_contexts(sums->scope)) {
		sum_stacks(sums, contexts, false, &heights->processes.all[index],
			   &heights->highest[index], figures);
		return;
	}
	figures->moment = tally_of(&heights->highest[index]);
	figures->has_moment = true;
}

static void collect_by_series(struct sums *sums, const struct buf *contexts,
			      const struct heights *heights)
{
	struct best {
		int64_t key; /* the index of a row */
		size_t process;
	};
	struct table bests = TABLE_OF(struct best);

	for (size_t i = 0; i < heights->processes.count; i++) {
		struct sum *row = heights->highest[i].bytes == UNKNOWN
					  ? NULL
					  : sums_place(sums, heights->processes.all[i].series, 0);
		int64_t key = row ? (int64_t)table_index(&sums->rows, row) : 0;
		struct best *best;
		bool added;

		if (row &&
		    (best = reader_allocated(sums->scope->report->reader,
					     table_insert(&bests, &key, &added))) &&
		    (added || beats(heights, i, best->process)))
			best->process = i;
	}
	TABLE_FOREACH (struct best, best, &bests)
		set_figures(sums, contexts, heights, best->process,
			    &((struct sum *)table_at(&sums->rows, (size_t)best->key))->figures);
	table_free(&bests);
}

static void collect_highest(struct sums *sums, const struct buf *contexts,
			    const struct heights *heights, size_t best)
{
	const struct process *process = &heights->processes.all[best];
	struct figures of_stacks;

	sums->peak = heights->highest[best];
	sums->peak_process = *process;
	set_figures(sums, contexts, heights, best, &sums->total.figures);
	if (keys_are_of_series(&sums->keys)) {
		collect_by_series(sums, contexts, heights);
		return;
	}
	sum_stacks(sums, contexts, true, process, &sums->peak, &of_stacks);
	sums->lacks_stacks = !of_stacks.has_moment;
	TABLE_FOREACH (struct sum, row, &sums->rows)
		row->figures.has_moment = of_stacks.has_moment;
}

static void warn_of_missing_peaks(const struct scope *scope, size_t unknown, size_t count)
{
	struct report *report = scope->report;
	int64_t hosts_since_ms = 0;
	struct resolution stored[RESOLUTION_IDS];

	if (report->request->by != &metric_peak_bytes)
		return;
	if (unknown && unknown == count)
		report_warn(report, json_sprintf("these processes have no peak in this range: %s",
						 metric_peak_bytes.missing_hint));
	else if (unknown)
		report_warn(report,
			    json_sprintf("%zu of %zu processes have no peak in this range: %s",
					 unknown, count, metric_peak_bytes.missing_hint));
	if (scope->sums.size) {
		READ(resolutions, report->reader, stored);
		hosts_since_ms = stored[RESOLUTION_BY_HOST].complete_since_ms;
	}
	if (hosts_since_ms > scope->range.from_ms && hosts_since_ms > scope_first_ms(scope))
		report_warn(report, json_string("processes that exited longer ago than keep-hosts "
						"have been removed, and their peaks with them"));
}

void peaks_collect(struct sums *sums, const struct buf *contexts)
{
	struct listing listing;
	struct heights heights = {list_processes(sums->scope, &listing), NULL};
	size_t count = heights.processes.count, best = 0, unknown = 0;

	heights.highest = reader_allocated(listing.reader, calloc(count + 1, sizeof(struct peak)));
	if (heights.highest) {
		peaks_of_processes(sums->scope, heights.processes, heights.highest);
		for (size_t i = 0; i < count; i++) {
			unknown += heights.highest[i].bytes == UNKNOWN;
			best = beats(&heights, i, best) ? i : best;
		}
		if (unknown < count)
			collect_highest(sums, contexts, &heights, best);
		warn_of_missing_peaks(sums->scope, unknown, count);
	}
	free(heights.highest);
	buf_free(&listing.all);
}

json_t *peaks_to_json(const struct sums *sums)
{
	const struct process *process = &sums->peak_process;

	if (!process->series)
		return json_null();
	return json_pack("{so ss so ss ss}", "pid", optional_to_json(process->pid), "host",
			 process->series->host, "time", time_to_json(sums->peak.time_ms), "service",
			 process->series->service, "process", process_id_of(process).text);
}
