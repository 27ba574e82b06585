#include "daemon/query/engine/comparison.h"

#include <errno.h>

#include "daemon/query/engine/empty.h"
#include "daemon/query/engine/moments.h"
#include "daemon/query/engine/sides.h"

struct presence {
	const struct range *range;
	int64_t ms, running;
};

static void add_presence(void *argument, const struct process *process)
{
	struct presence *presence = argument;
	const struct range *range = presence->range;

	presence->ms += MAX(MIN(process->reported_ms, range->to_ms) -
				    MAX(process->started_ms, range->from_ms),
			    0);
	presence->running += process_runs_at(process, range->to_ms);
}

/* What --normalize divides a metric by; NULL if it leaves the metric as it is. */
static const char *normal_unit(const struct request *request, const struct metric *metric)
{
	if (!request->normalize || metric->kind == METRIC_MEAN || metric->kind == METRIC_PEAK)
		return NULL;
	return metric->kind == METRIC_ADDS ? "process-second" : "process";
}

static int find_divisor(struct side *side, const struct metric *metric)
{
	struct presence presence = {&side->scope.range, 0, 0};
	struct report *report = side->scope.report;

	side->divisor = 1;
	if (!normal_unit(report->request, metric))
		return 0;
	if (metric->kind == METRIC_AT_END) {
		int64_t ended = unfreed_process_count(&side->scope);

		side->divisor = (double)MAX(ended, 1);
		return 0;
	}
	SCOPE_FOREACH (series, &side->scope) {
		if (!series->imported && !series_dump_traits(series))
			continue;
		problem_describe(report->problem,
				 "imported profiles do not say how long their processes ran");
		problem_hint(report->problem, "leave --normalize out, or filter %.200s out",
			     series->service);
		return -EINVAL;
	}
	if (side->scope.processes_since_ms) {
		problem_describe(report->problem,
				 "some processes of that range were removed to stay"
				 " within max-disk, so there is nothing to divide by");
		problem_hint(report->problem, "leave --normalize out, or give a later --since;"
					      " 'memprofctl processes' warns of how late");
		return -EINVAL;
	}
	scope_processes(&side->scope, add_presence, &presence);
	side->divisor = metric->kind == METRIC_LEVEL ? (double)MAX(presence.running, 1)
						     : (double)MAX(presence.ms, 1) / SECOND_MS;
	return 0;
}

static void collect(struct side *side, const struct metric *metric, const enum group *group)
{
	struct scope *scope = &side->scope;

	SCOPE_FOREACH (series, scope)
		side->sample_bytes = MAX(side->sample_bytes, series->sample_bytes);
	sums_collect(&side->sums, scope,
		     group ? keys_across(scope->report, *group) : keys_within(scope, GROUP_STACK),
		     detail_for(metric), NULL);
}

int comparison_open(struct comparison *comparison, struct report *report, const enum group *group)
{
	const struct request *request = report->request;
	struct side *target = &comparison->target, *base = &comparison->base;
	int rc;

	if (request->base_file && !report->reader->base) {
		problem_describe(report->problem, "a daemon compares only what it has stored");
		problem_hint(report->problem, "use 'memprofctl diff --file NEW --base-file OLD'");
		return -EINVAL;
	}
	*comparison = (struct comparison){.metric = request_metric(request)};
	sides_find(&target->scope, &base->scope, report);
	scope_settle(&target->scope);
	scope_settle(&base->scope);
	if ((rc = find_divisor(target, comparison->metric)) < 0 ||
	    (rc = find_divisor(base, comparison->metric)) < 0) {
		comparison_close(comparison);
		return rc;
	}
	collect(target, comparison->metric, group);
	collect(base, comparison->metric, group);
	return 0;
}

void comparison_close(struct comparison *comparison)
{
	sums_free(&comparison->target.sums);
	sums_free(&comparison->base.sums);
	scope_close(&comparison->target.scope);
	scope_close(&comparison->base.scope);
}

static void explain_empty_base(const struct scope *base)
{
	struct problem why, whole;
	const char *name = empty_explain(base->report, &base->filter, &why);
	char parameter[32];

	snprintf(parameter, sizeof parameter, "base-%s", name ? name : "");
	problem_describe(&whole, "on the base side, %.480s", why.cause);
	empty_set(base->report, name ? parameter : NULL, whole.cause, why.hint);
}

void comparison_add_summary(const struct comparison *comparison)
{
	const struct side *target = &comparison->target, *base = &comparison->base;
	struct report *report = target->scope.report;
	json_t *result = report->result, *base_summary = json_object();

	json_object_set_new(
		result, "per",
		optional_text_to_json(normal_unit(report->request, comparison->metric)));
	unfreed_suggest(&target->scope, comparison->metric);
	unfreed_suggest(&base->scope, comparison->metric);
	if (comparison->metric->kind == METRIC_LEVEL && scope_has_only_ended(&target->scope) &&
	    scope_has_only_ended(&base->scope))
		json_object_set_new(result, "all_ended", json_true());
	sides_warn_of_spans(&target->scope, &base->scope);
	answer_add_totals(result, &target->sums);
	json_object_set_new(result, "warnings",
			    warnings_to_json(report, saturating_add(target->scope.dropped,
								    base->scope.dropped)));
	if (!target->sums.rows.count)
		empty_add(report, &target->scope.filter);
	answer_add_totals(base_summary, &base->sums);
	json_object_set_new(result, "base", base_summary);
	if (target->sums.rows.count && !base->sums.rows.count)
		explain_empty_base(&base->scope);
	else if (sides_overlap(&target->scope, &base->scope))
		json_array_append_new(
			json_object_get(result, "warnings"),
			json_string("the two sides overlap: some data is counted in both"));
}
