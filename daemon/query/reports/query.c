/* The top contexts or groups, and one context in full. */
#include <errno.h>
#include <stdlib.h>

#include "daemon/query/engine/empty.h"
#include "daemon/query/engine/json.h"

static int report_query(struct report *report)
{
	const struct request *request = report->request;
	enum metric metric = request_metric(request);
	json_t *rows = json_array();
	struct profile profile;
	struct sum **ranked;
	struct scope scope;
	struct sums sums;

	scope_open(&scope, report, &request->filter);
	sums_collect(&sums, &scope, keys_within(&scope, request->group), detail_for(metric), NULL);
	ranked = sums_ranked(&sums, metric, request->limit);
	for (size_t i = 0; ranked && ranked[i]; i++)
		ranked[i]->chosen = true;
	profile_of_chosen(&profile, &sums);
	for (size_t i = 0; ranked && ranked[i] && !reader_failed(report->reader); i++)
		json_array_append_new(
			rows,
			row_to_json(report, &profile, table_find(&profile.rows, &ranked[i]->key)));
	report->result =
		json_pack("{ss so}", "by", metric_names[metric], "group", group_to_json(request));
	answer_add_summary(report->result, report, &profile);
	answer_add_rows(report->result, rows, profile.row_count);
	free(ranked);
	profile_free(&profile);
	sums_free(&sums);
	scope_close(&scope);
	return 0;
}

static int report_show(struct report *report)
{
	char id[CONTEXT_ID_SIZE];
	struct profile profile;
	int rc = report_find_context(report, id);

	if (rc < 0)
		return rc;
	profile_collect(&profile, report, GROUP_STACK, id);
	if (profile.rows.count) {
		report->result = row_to_json(report, &profile, table_at(&profile.rows, 0));
		answer_add_summary(report->result, report, &profile);
	} else {
		rc = -ENOENT;
		if (!empty_explain(report, &report->request->filter, report->problem)) {
			problem_describe(report->problem,
					 "context %s has nothing that matches the filter", id);
			problem_hint(report->problem,
				     "leave the filter out, or widen its time range");
		}
	}
	profile_free(&profile);
	return rc;
}

ROUTE(query) = {"GET", "/v1/query", QUERY_TAKES, report_query, NULL};

ROUTE(show) = {"GET", "/v1/show", SHOW_TAKES, report_show, NULL};
