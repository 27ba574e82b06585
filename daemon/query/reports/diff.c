/* What changed between two builds, label values, hosts or time ranges. */
#include <math.h>
#include <stdlib.h>

#include "daemon/query/engine/gate_change.h"
#include "daemon/query/engine/sorting.h"
#include "daemon/query/engine/top.h"

static const char *const columns[] = {"change", "ratio",     "error", "base",
				      "target", SITE_COLUMN, NULL};

/* Values are NAN where they are unknown. */
struct change {
	struct sum *target, *base; /* one of them may be NULL */
	double value, base_value, variance;
	double rank; /* the size of the change, or -1 if that is unknown */
	struct sort_value sorted;
};

/* A row that one side lacks counts as 0 there, unless the metric is unknown there or is a mean. */
static double value_of(const struct side *side, const struct sum *sum, const struct metric *metric)
{
	int64_t value = sum ? metric_value(metric, &sum->figures) : UNKNOWN;

	if (!sum && metric->kind != METRIC_MEAN && !side->sums.lacks_stacks &&
	    metric_value(metric, &side->sums.total.figures) != UNKNOWN)
		return 0;
	return value == UNKNOWN ? NAN : (double)value / side->divisor;
}

/*
 * A side with no samples may still have allocated. Its variance is then estimated from the other
 * side's allocations, at this side's sampling rate.
 */
static double variance_of(const struct side *side, const struct sum *sum, const struct side *other,
			  const struct sum *others, const struct metric *metric)
{
	struct measurement measured = sum ? metric->read(&sum->figures) : (struct measurement){0};
	const struct tally *tally = others ? metric->read(&others->figures).tally : NULL;
	double size;

	if (measured.variance < 0 || (side->sample_bytes && metric->needs_mibs))
		return NAN;
	if (measured.amount || !tally)
		return measured.variance / side->divisor / side->divisor;
	if (!tally->bytes || !tally->count)
		return 0;
	size = metric->unit == UNIT_BLOCKS ? (double)tally->bytes / (double)tally->count : 1;
	return (double)side->sample_bytes * (double)tally->bytes / size / size / side->divisor /
	       other->divisor;
}

static struct change change_of(const struct comparison *comparison, struct sum *target,
			       struct sum *base)
{
	const struct metric *metric = comparison->metric;
	struct change change = {
		target,
		base,
		value_of(&comparison->target, target, metric),
		value_of(&comparison->base, base, metric),
		variance_of(&comparison->target, target, &comparison->base, base, metric) +
			variance_of(&comparison->base, base, &comparison->target, target, metric),
		.rank = 0};

	change.rank = isnan(change.value - change.base_value)
			      ? -1
			      : fabs(change.value - change.base_value);
	return change;
}

static bool is_certain(const struct change *change)
{
	return change->rank > 0 && !change_is_within_error(change->rank, change->variance);
}

static const char *name_of(const struct comparison *comparison, const struct change *change)
{
	return sums_name(&comparison->target.sums, change->target ? change->target : change->base);
}

static struct sort_value sort_value_of(const struct comparison *comparison,
				       const struct change *change, size_t column)
{
	const struct sum *sum = change->target ? change->target : change->base;
	double numbers[] = {change->value - change->base_value, change->value / change->base_value,
			    sqrt(change->variance), change->base_value, change->value};

	if (column < COUNT_OF(numbers))
		return (struct sort_value){numbers[column], NULL};
	if (comparison->target.sums.keys.group == GROUP_STACK)
		return sorting_site(comparison->target.scope.report, sum->context);
	return (struct sort_value){0, name_of(comparison, change)};
}

static int by_rank(const void *left, const void *right, void *argument)
{
	const struct comparison *comparison = argument;
	const struct change *a = left, *b = right;
	int order = sorting_order(comparison->target.scope.report->request, a->sorted, b->sorted);

	if (order)
		return order;
	if (is_certain(a) != is_certain(b))
		return is_certain(a) ? -1 : 1;
	if (a->rank != b->rank)
		return ORDER(b->rank, a->rank);
	return strcmp(name_of(comparison, a), name_of(comparison, b));
}

static size_t list_changes(const struct comparison *comparison, struct change *changes)
{
	const struct table *targets = &comparison->target.sums.rows,
			   *bases = &comparison->base.sums.rows;
	size_t count = 0;

	if (!targets->count || !bases->count)
		return 0;
	TABLE_FOREACH (struct sum, target, targets)
		changes[count++] = change_of(comparison, target, table_find(bases, &target->key));
	TABLE_FOREACH (struct sum, base, bases)
		if (!table_find(targets, &base->key))
			changes[count++] = change_of(comparison, NULL, base);
	return count;
}

static json_t *change_to_json(const struct change *change)
{
	double difference = change->value - change->base_value;
	bool has_error = !isnan(difference) && !isnan(change->variance);

	return json_pack(
		"{so so so so so}", "base", figure_to_json(change->base_value), "value",
		figure_to_json(change->value), "change", figure_to_json(difference),
		"standard_error", figure_to_json(has_error ? sqrt(change->variance) : NAN),
		"within_error",
		has_error ? json_boolean(change_is_within_error(difference, change->variance))
			  : json_null());
}

/* `row` is NULL for what only the base has. */
static void put_change(const struct comparison *comparison, const struct full_row *row,
		       const struct change *change)
{
	const struct sums *sums = &comparison->target.sums;
	const char *base_name =
		change->base ? sums_name(&comparison->base.sums, change->base) : NULL;
	struct full_row gone = {.sum.figures = figures_new(scope_counts_allocations(sums->scope),
							   sums->total.figures.has_live)};
	json_t *more = json_object();

	gone.sum.figures.moment_metric = sums->scope->moment_metric;
	gone.sum.figures.has_moment = sums->total.figures.has_moment && !sums->lacks_stacks;
	gone.sum.figures.idle.is_read = sums->total.figures.idle.is_read;
	gone.sum.figures.idle.is_tracked = sums->total.figures.idle.is_tracked;
	if (change->base) {
		gone.sum.name = change->base->name;
		gone.sum.context = change->base->context;
	}
	if (sums->keys.group == GROUP_STACK)
		json_object_set_new(more, "base_id", optional_text_to_json(base_name));
	json_object_set_new(more, "diff", change_to_json(change));
	answer_put_row(sums, row ? row : &gone, more);
}

static void judge(struct comparison *comparison, const struct change *total,
		  const struct change *changes, size_t count)
{
	const struct side *target = &comparison->target, *base = &comparison->base;
	const struct metric *metric = comparison->metric;
	bool is_by_stack = target->sums.keys.group == GROUP_STACK;
	struct culprits culprits = {0};

	for (const struct change *each = changes; each < changes + count; each++)
		if (each->target && is_certain(each))
			culprits_offer(
				&culprits,
				(struct culprit){each->value - each->base_value,
						 each->target->context,
						 is_by_stack ? NULL : name_of(comparison, each)});
	gate_judge_change(
		comparison,
		(struct gate_totals){total->value,
				     variance_of(target, total->target, base, total->base, metric),
				     total->base_value,
				     variance_of(base, total->base, target, total->target, metric)},
		&culprits);
}

static void answer(struct comparison *comparison, struct report *report, struct change *changes,
		   size_t column)
{
	const struct request *request = report->request;
	struct change total =
		change_of(comparison, &comparison->target.sums.total, &comparison->base.sums.total);
	size_t count = list_changes(comparison, changes), listed;
	struct full_rows rows = {.sums = &comparison->target.sums};

	for (size_t i = 0; sorting_is_asked(request) && i < count; i++)
		changes[i].sorted = sort_value_of(comparison, &changes[i], column);
	listed = top_sort(changes, count, sizeof *changes, (size_t)request->limit, by_rank,
			  comparison);
	for (size_t i = 0; i < listed; i++)
		full_rows_list(&rows, changes[i].target);
	for (size_t i = 0; i < listed && !reader_failed(report->reader); i++)
		put_change(comparison, full_rows_at(&rows, i), &changes[i]);
	report->result = json_pack("{ss so so}", "by", comparison->metric->name, "group",
				   group_to_json(request), "diff", change_to_json(&total));
	comparison_add_summary(comparison);
	if (request->fail_above)
		judge(comparison, &total, changes, count);
	rows_end(report, count);
	full_rows_free(&rows);
}

static int report_diff(struct report *report)
{
	struct comparison comparison;
	struct change *changes;
	int rc, column = sorting_column(report, columns);

	if (column < 0)
		return column;
	if ((rc = comparison_open(&comparison, report, &report->request->group)) < 0)
		return rc;
	changes = calloc(comparison.target.sums.rows.count + comparison.base.sums.rows.count + 1,
			 sizeof *changes);
	if (reader_allocated(report->reader, changes))
		answer(&comparison, report, changes, (size_t)column);
	free(changes);
	comparison_close(&comparison);
	return 0;
}

ROUTE(diff) = {"GET", "/v1/diff", DIFF_TAKES, report_diff, NULL};
