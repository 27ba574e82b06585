/* unfreed-bytes: what the processes that ended in the range held at their end. */
#include <inttypes.h>

#include "daemon/query/engine/moments.h"

struct ends {
	struct sums *sums; /* or NULL */
	int64_t count;
};

static void add_ends(void *argument, const struct series *series, const struct reading *reading)
{
	struct ends *ends = argument;
	struct sum *row;

	ends->count = saturating_add(ends->count, reading->live.count);
	if (reading->live.count && ends->sums && keys_are_of_series(&ends->sums->keys) &&
	    (row = scope_narrows_contexts(ends->sums->scope) ? sums_row_of(ends->sums, series, 0)
							     : sums_place(ends->sums, series, 0)))
		row->figures.has_moment = true;
}

static int64_t count_ends(struct scope *scope, struct sums *sums)
{
	struct ends ends = {sums, 0};

	/* One process has no rows of its own there, so its live rows serve instead. */
	if (!scope->has_allocated)
		return scope->ended;
	READ(ends, scope->report->reader, series_set_of(&scope->series), &scope->range, add_ends,
	     &ends);
	return ends.count;
}

int64_t unfreed_process_count(struct scope *scope)
{
	return count_ends(scope, NULL);
}

static void add_unfreed(void *argument, const struct series *series, const struct reading *reading)
{
	struct sums *sums = argument;
	struct sum *row;

	if (!reading->live.count || !scope_admits(sums->scope, reading->context) ||
	    !(row = sums_place(sums, series, reading->context)))
		return;
	tally_add(&row->figures.moment, &reading->live);
	tally_add(&sums->total.figures.moment, &reading->live);
}

static void warn_of_uncounted(const struct scope *scope, int64_t counted)
{
	struct report *report = scope->report;

	if (report->request->by != &metric_unfreed_bytes)
		return;
	if (scope->ended > counted)
		report_warn(report, json_sprintf("unfreed-bytes lacks %" PRId64 " of the %" PRId64
						 " processes that ended in this range, such as "
						 "those that an earlier release stored",
						 scope->ended - counted, scope->ended));
	else if (!counted && scope->running)
		report_warn(report, json_string("no process ended in this range; --by live-bytes "
						"shows what running ones hold"));
}

void unfreed_collect(struct sums *sums, const struct buf *contexts)
{
	struct scope *scope = sums->scope;
	struct scan scan = {DETAIL_NONE, contexts, scope_merges(scope, keys_merges(&sums->keys)),
			    false};
	int64_t counted;

	if (scope->has_allocated)
		READ(unfreed, scope->report->reader, series_set_of(&scope->series), &scope->range,
		     &scan, add_unfreed, sums);
	else if (scope->ended)
		scope_read(scope, &scan, add_unfreed, sums);
	counted = count_ends(scope, sums);
	sums->total.figures.has_moment = counted;
	if (!keys_are_of_series(&sums->keys) || !scope->has_allocated)
		TABLE_FOREACH (struct sum, row, &sums->rows)
			row->figures.has_moment = counted;
	warn_of_uncounted(scope, counted);
}

void unfreed_suggest(const struct scope *scope, const struct metric *metric)
{
	if (metric->kind != METRIC_LEVEL || !scope_has_only_ended(scope))
		return;
	if (scope->memory == MEMORY_MMAP)
		report_warn(scope->report,
			    json_sprintf("%s counts only running processes, and these have ended; "
					 "--pid shows what one had mapped at its end",
					 metric->name));
	else
		report_warn(
			scope->report,
			json_sprintf("%s counts only running processes, and these have ended; "
				     "--by unfreed-bytes shows what they held at their end, and "
				     "--by peak-bytes at their highest",
				     metric->name));
}
