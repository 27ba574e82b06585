#include "daemon/query/engine/gate_change.h"

#include <math.h>

#include "daemon/query/engine/moments.h"

#define SAMPLE_MORE "run both sides with '--sample all', or with a smaller --sample"

/* A side whose figure is 0 only because nothing counts for this metric is as good as empty. */
static bool lacks_figure(struct side *side, const char *name, const struct metric *metric,
			 double value)
{
	struct problem why;

	if (metric->kind == METRIC_LEVEL && scope_has_only_ended(&side->scope)) {
		problem_describe(&why, "no process of the %s runs, so nothing is live", name);
		problem_hint(&why, "compare ended processes with --by unfreed-bytes or peak-bytes");
	} else if (metric->kind == METRIC_AT_END && !unfreed_process_count(&side->scope)) {
		problem_describe(&why, "no process of the %s has ended in the range", name);
		problem_hint(&why, "compare running processes with --by live-bytes or peak-bytes");
	} else if (isnan(value)) {
		problem_describe(&why, "the %s has no figure for %s", name, metric->name);
		problem_hint(&why, "%s",
			     metric->missing_hint ? metric->missing_hint : "give another --by");
	} else {
		return false;
	}
	gate_answer_unknown(side->scope.report, why.cause, why.hint);
	return true;
}

/* No sample on either side does not mean nothing: it is about as uncertain as one sample. */
static double variance_without_samples(const struct side *side, const struct metric *metric)
{
	double bytes = (double)side->sample_bytes / side->divisor;

	return metric->unit == UNIT_BYTES || !side->sample_bytes ? bytes * bytes : INFINITY;
}

void gate_judge_change(struct comparison *comparison, struct gate_totals totals,
		       const struct culprits *culprits)
{
	struct report *report = comparison->target.scope.report;
	const struct metric *metric = comparison->metric;
	struct gate gate = {.value = totals.value - totals.base, .culprits = *culprits};
	struct threshold threshold;
	double factor, error;

	if (gate_answer_if_empty(report) ||
	    lacks_figure(&comparison->target, "target", metric, totals.value) ||
	    lacks_figure(&comparison->base, "base", metric, totals.base))
		return;
	if (totals.value == 0 && totals.base == 0) {
		totals.variance = variance_without_samples(&comparison->target, metric);
		totals.base_variance = variance_without_samples(&comparison->base, metric);
	}
	threshold_parse_change(report->request->fail_above, metric, &threshold);
	/* A relative threshold moves with the base, and so has a part of its error. */
	factor = threshold.is_relative ? 1 + threshold.amount : 1;
	gate.threshold = threshold.amount * (threshold.is_relative ? totals.base : 1);
	gate.variance = totals.variance + factor * factor * totals.base_variance;
	error = 2 * sqrt(gate.variance);
	if (isnan(error))
		gate_answer_unknown(report, "the sampling error of this metric is not known",
				    "run both sides with '--sample all'");
	else if (gate_excess(&gate) <= 0 && gate.value + error > gate.threshold &&
		 error > fmax(gate.threshold, totals.base))
		gate_answer_unknown(report,
				    "there are too few samples: the figure could double unnoticed",
				    SAMPLE_MORE);
	else
		gate_answer(&gate, report);
}
