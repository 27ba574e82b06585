#include "daemon/query/engine/idle.h"

#include <inttypes.h>

#include "daemon/query/engine/kinds.h"

/* A smaller unknown share of the live bytes is stated, but not warned of. */
#define WARNED_UNKNOWN_PERCENT 5

struct pass {
	struct sums *sums;
	enum memory_kind memory;
};

static bool is_watched(void *argument UNUSED, const struct series *series)
{
	return series->fields & SERIES_TRACKS_IDLE;
}

static bool is_unwatched(void *argument, const struct series *series)
{
	return !is_watched(argument, series) && !series->imported;
}

static bool has_series(const struct scope *scope, series_chooser *choose)
{
	SCOPE_FOREACH (series, scope)
		if (choose(NULL, series))
			return true;
	return false;
}

bool scope_has_idle(const struct scope *scope)
{
	return scope->memory == MEMORY_HEAP && has_series(scope, is_watched);
}

/* Rows of the heap come here only from series without --idle, and are wholly unknown. */
static void add_level(struct idle_figures *figures, enum memory_kind memory,
		      const struct tally *level)
{
	if (memory >= MEMORY_IDLE)
		tally_add(&figures->idle, level);
	if (memory == MEMORY_HEAP || memory == MEMORY_WATCHED)
		figures->watched_bytes = saturating_add(figures->watched_bytes, level->bytes);
	if (memory == MEMORY_HEAP || memory == MEMORY_UNJUDGED)
		figures->unknown_bytes = saturating_add(figures->unknown_bytes, level->bytes);
}

static void add_reading(void *argument, const struct series *series, const struct reading *reading)
{
	const struct pass *pass = argument;
	struct sum *row;

	if (!reading->live.count || !(row = sums_place(pass->sums, series, reading->context)))
		return;
	add_level(&row->figures.idle, pass->memory, &reading->live);
	add_level(&pass->sums->total.figures.idle, pass->memory, &reading->live);
}

static void read_kind(struct sums *sums, const struct buf *contexts, enum memory_kind memory)
{
	struct scope *scope = sums->scope;

	kinds_switch(scope->report, memory);
	scope_read_some(scope, memory == MEMORY_HEAP ? is_unwatched : is_watched,
			&(struct scan){DETAIL_NONE, contexts, keys_merges(&sums->keys), false},
			add_reading, &(struct pass){sums, memory});
	kinds_switch(scope->report, MEMORY_HEAP);
}

static void warn_of_limits(const struct sums *sums)
{
	const struct idle_figures *total = &sums->total.figures.idle;
	struct report *report = sums->scope->report;
	const struct request *request = report->request;
	double percent = 100 * (double)total->unknown_bytes / (double)MAX(total->watched_bytes, 1);

	if (request->idle_for_ms != idle_for_ms(request))
		report_warn(report, json_sprintf("idle time is kept in steps of " IDLE_STEP_NAMES
						 ", so --idle-for was rounded up to %" PRId64 "s",
						 idle_for_ms(request) / SECOND_MS));
	if (request->by == &metric_idle_bytes && percent >= WARNED_UNKNOWN_PERCENT)
		report_warn(
			report,
			json_sprintf("%.0f%% of the live bytes cannot be judged, and may be idle "
				     "too: %sthe used parts of large blocks, and memory that is "
				     "locked, or shared with a forked child",
				     percent,
				     has_series(sums->scope, is_unwatched)
					     ? "programs that run without --idle, "
					     : ""));
}

void idle_collect(struct sums *sums, const struct buf *contexts)
{
	struct scope *scope = sums->scope;
	const struct request *request = scope->report->request;
	struct idle_figures *total = &sums->total.figures.idle;

	total->is_tracked = scope_has_idle(scope);
	total->is_read = total->is_tracked || request->by == &metric_idle_bytes;
	if (!total->is_read)
		return;
	if (has_series(scope, is_unwatched))
		read_kind(sums, contexts, MEMORY_HEAP);
	if (total->is_tracked) {
		read_kind(sums, contexts, MEMORY_WATCHED);
		read_kind(sums, contexts, MEMORY_UNJUDGED);
		read_kind(sums, contexts, idle_kind(request));
		warn_of_limits(sums);
	} else if (scope->series.size) {
		report_warn(scope->report, json_sprintf("these profiles have no idle-bytes: %s",
							metric_idle_bytes.missing_hint));
	}
	TABLE_FOREACH (struct sum, row, &sums->rows) {
		row->figures.idle.is_read = true;
		row->figures.idle.is_tracked = total->is_tracked;
	}
}

struct figures idle_of_process(struct scope *scope, const struct process *process)
{
	const enum memory_kind kinds[] = {MEMORY_WATCHED, MEMORY_UNJUDGED,
					  idle_kind(scope->report->request)};
	struct figures figures = figures_new(false, true);

	figures.idle.is_read = scope->memory == MEMORY_HEAP;
	figures.idle.is_tracked = figures.idle.is_read && is_watched(NULL, process->series);
	for (size_t i = 0; figures.idle.is_tracked && i < COUNT_OF(kinds); i++) {
		struct tally level;

		kinds_switch(scope->report, kinds[i]);
		level = scope_last_level(scope, process);
		kinds_switch(scope->report, MEMORY_HEAP);
		add_level(&figures.idle, kinds[i], &level);
	}
	return figures;
}
