#include "daemon/query/export/export_sums.h"

#include <errno.h>

#include "daemon/query/engine/empty.h"
#include "daemon/query/engine/json.h"

static int refuse_nothing(struct report *report, const struct sums *sums,
			  const struct metric *metric)
{
	struct problem why;

	if (!sums->rows.count) {
		empty_explain(report, &report->request->filter, &why);
	} else {
		problem_describe(&why, "these profiles have no %s", metric->name);
		problem_hint(&why, "%s%s", metric->missing_hint,
			     metric->kind == METRIC_LEVEL ? "; --pid gives an ended one's" : "");
	}
	problem_describe(report->problem, "nothing to export: %.480s", why.cause);
	problem_hint(report->problem, "%s", why.hint);
	return -ENOENT;
}

int export_sums(struct report *report, sums_writer *write)
{
	const struct metric *metric = request_metric(report->request);
	struct scope scope;
	struct sums sums;
	int rc = 0;

	scope_open(&scope, report, &report->request->filter);
	sums_collect(&sums, &scope, keys_within(&scope, GROUP_STACK),
		     scope_has_accesses(&scope) ? DETAIL_TOTALS : detail_for(metric), NULL);
	if (metric->read(&sums.total.figures).amount > 0) {
		write(report, &sums, metric);
		report->result =
			json_pack("{sI sI so}", "contexts", (json_int_t)sums.rows.count, "bytes",
				  (json_int_t)(metric->kind == METRIC_LEVEL || !scope.has_allocated
						       ? sums.total.figures.live
						       : sums.total.figures.allocated)
					  .bytes,
				  "warnings", warnings_to_json(report, scope_dropped(&scope)));
	} else {
		rc = refuse_nothing(report, &sums, metric);
	}
	sums_free(&sums);
	scope_close(&scope);
	return rc;
}
