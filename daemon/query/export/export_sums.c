#include "daemon/query/export/export_sums.h"

#include <errno.h>

#include "daemon/query/engine/empty.h"
#include "daemon/query/engine/json.h"

static int refuse_nothing(struct report *report, const struct sums *sums, enum metric metric)
{
	struct problem why;

	if (!sums->rows.count) {
		empty_explain(report, &report->request->filter, &why);
	} else {
		problem_describe(&why, "these profiles have no %s", metric_names[metric]);
		problem_hint(
			&why, "%s",
			metric == METRIC_ACCESSES
				? "only a build with 'memprofctl flags' counts accesses"
			: metric_is_level(metric)
				? "live figures are those of running processes; --pid gives an ended one's"
				: "choose another metric with --by");
	}
	problem_describe(report->problem, "nothing to export: %.480s", why.cause);
	problem_hint(report->problem, "%s", why.hint);
	return -ENOENT;
}

int export_sums(struct report *report, sums_writer *write)
{
	enum metric metric = request_metric(report->request);
	struct scope scope;
	struct sums sums;
	int rc = 0;

	scope_open(&scope, report, &report->request->filter);
	sums_collect(&sums, &scope, keys_within(&scope, GROUP_STACK),
		     scope_has_accesses(&scope) ? DETAIL_TOTALS : detail_for(metric), NULL);
	if (sum_amount(&sums.total, metric) > 0) {
		write(report, &sums, metric);
		report->result =
			json_pack("{sI sI so}", "contexts", (json_int_t)sums.rows.count, "bytes",
				  (json_int_t)(metric_is_level(metric) || !scope.has_allocated
						       ? sums.total.live
						       : sums.total.allocated)
					  .bytes,
				  "warnings", warnings_to_json(report, scope_dropped(&scope)));
	} else {
		rc = refuse_nothing(report, &sums, metric);
	}
	sums_free(&sums);
	scope_close(&scope);
	return rc;
}
