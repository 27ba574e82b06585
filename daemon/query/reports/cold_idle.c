#include "daemon/query/reports/cold_idle.h"

#include <math.h>

#include "daemon/query/engine/empty.h"
#include "daemon/query/engine/idle.h"
#include "daemon/query/engine/json.h"
#include "daemon/query/engine/moments.h"

/* Both amounts are from the watched samples, so the share is much surer than either. */
static json_t *share_to_json(const struct idle_figures *figures)
{
	return json_pack(
		"{sI sf}", "cold_bytes", (json_int_t)figures->idle.bytes, "idle_share",
		fmin((double)figures->idle.bytes / (double)MAX(figures->watched_bytes, 1), 1));
}

static json_t *largest_to_json(const struct figures *figures)
{
	json_t *largest = share_to_json(&figures->idle);

	json_object_set_new(largest, "live_bytes", json_integer(figures->live.bytes));
	return largest;
}

static void explain_empty(const struct sums *sums)
{
	const struct scope *scope = sums->scope;

	if (!scope_has_idle(scope))
		empty_set(scope->report, NULL, "these profiles have no idle time",
			  "run the program under 'memprofctl run --idle'");
	else if (scope_has_only_ended(scope))
		empty_set(scope->report, NULL,
			  "only running processes hold idle memory, and these have ended",
			  "--pid shows what one held at its end, and --until an earlier time");
	else if (metric_value(&metric_idle_bytes, &sums->total.figures) == UNKNOWN)
		empty_set(
			scope->report, NULL, "none of the live memory can be judged",
			"it is in large blocks, locked, or shared with a forked child; or 'memprofctl processes' names a gap");
	else
		empty_set(
			scope->report, NULL, "no memory has been idle for that long",
			"blocks must lie untouched for --idle-for, 2m unless given, so lower that for a short run");
}

void cold_answer_from_idle(struct sums *sums)
{
	struct report *report = sums->scope->report;
	const struct tally *total = &sums->total.figures.idle.idle;
	struct full_rows rows = {.sums = sums};
	const struct full_row *row;
	size_t count = 0;

	TABLE_FOREACH (struct sum, sum, &sums->rows)
		count += metric_value(&metric_idle_bytes, &sum->figures) > 0;
	if (count)
		sums_rank(sums, &metric_idle_bytes, (int64_t)rows_shown(report, count),
			  &rows.listed);
	for (size_t i = 0; (row = full_rows_at(&rows, i)); i++)
		answer_put_row(sums, row, share_to_json(&row->sum.figures.idle));
	report->result = json_pack("{ss s{sI sI}}", "source", "idle", "cold", "blocks",
				   (json_int_t)total->count, "bytes", (json_int_t)total->bytes);
	if ((row = full_rows_at(&rows, 0)))
		json_object_set_new(report->result, "largest", largest_to_json(&row->sum.figures));
	answer_add_summary(sums, sums->rows.count);
	if (!count && sums->rows.count)
		explain_empty(sums);
	rows_end(report, count);
	full_rows_free(&rows);
}
