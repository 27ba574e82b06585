#include "daemon/query/export/export.h"

#include <errno.h>

#include "daemon/query/engine/empty.h"
#include "daemon/query/engine/json.h"
#include "daemon/query/engine/sides.h"

REGISTRY(export_formats, struct export_format);

static int refuse_metric(struct report *report, const struct metric *metric)
{
	problem_describe(report->problem, "nothing to export: these profiles have no %s",
			 metric->name);
	problem_hint(report->problem, "%s%s", metric->missing_hint,
		     metric->kind == METRIC_LEVEL && metric != &metric_idle_bytes
			     ? "; --pid gives an ended one's"
			     : "");
	return -ENOENT;
}

static int export_sums(struct report *report, sums_writer *write)
{
	const struct metric *metric = request_metric(report->request);
	struct scope scope;
	struct sums sums;
	int rc = 0;

	side_open(&scope, report);
	sums_collect(&sums, &scope, keys_within(&scope, GROUP_STACK),
		     scope_has_accesses(&scope) ? DETAIL_TOTALS : detail_for(metric), NULL);
	if (sums.lacks_stacks) {
		problem_describe(report->problem,
				 "nothing to export: the stacks of this peak are not stored");
		problem_hint(report->problem, "'memprofctl query --by peak-bytes' says which are");
		rc = -ENOENT;
	} else if (metric->read(&sums.total.figures).amount > 0) {
		write(report, &sums, metric);
		report->result = json_pack(
			"{sI sI so}", "contexts", (json_int_t)sums.rows.count, "bytes",
			(json_int_t)(scope.moment_metric	    ? sums.total.figures.moment
				     : metric == &metric_idle_bytes ? sums.total.figures.idle.idle
				     : metric->kind == METRIC_LEVEL || !scope.has_allocated
					     ? sums.total.figures.live
					     : sums.total.figures.allocated)
				.bytes,
			"warnings", warnings_to_json(report, scope.dropped));
	} else {
		rc = sums.rows.count ? refuse_metric(report, metric) : empty_refuse_export(report);
	}
	sums_free(&sums);
	scope_close(&scope);
	return rc;
}

static int report_export(struct report *report)
{
	REGISTRY_FOREACH (export_formats, struct export_format, format) {
		if (strcmp(format->name, report->request->format) == 0) {
			report->content_type = format->content_type;
			return format->write_sums ? export_sums(report, format->write_sums)
						  : llvm_export_run(report, format->write_mibs);
		}
	}
	return problem_set(report->problem, -EINVAL, "this daemon cannot export %s",
			   report->request->format);
}

ROUTE(export) = {"GET", "/v1/export", EXPORT_TAKES, report_export, NULL};
