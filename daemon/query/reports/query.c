/* The top contexts or groups, and one context in full. */
#include <errno.h>

#include "daemon/query/engine/empty.h"
#include "daemon/query/engine/json.h"
#include "daemon/query/engine/kinds.h"
#include "daemon/query/engine/moments.h"

static int report_query(struct report *report)
{
	const struct request *request = report->request;
	const struct metric *metric = request_metric(request);
	const struct full_row *row;
	struct scope scope;
	struct sums sums;
	struct full_rows rows = {.sums = &sums};

	scope_open(&scope, report, &request->filter);
	sums_collect(&sums, &scope, keys_within(&scope, request->group), detail_for(metric), NULL);
	sums_rank(&sums, metric, request->limit, &rows.listed);
	for (size_t i = 0; (row = full_rows_at(&rows, i)); i++)
		answer_put_row(&sums, row, NULL);
	report->result = json_pack("{ss so}", "by", metric->name, "group", group_to_json(request));
	unfreed_suggest(&scope, metric);
	answer_add_summary(&sums, sums.rows.count);
	rows_end(report, sums.rows.count);
	full_rows_free(&rows);
	sums_free(&sums);
	scope_close(&scope);
	return 0;
}

static int refuse_context(struct report *report, const char *id)
{
	if (!empty_explain(report, &report->request->filter, report->problem)) {
		problem_describe(report->problem, "context %s has nothing that matches the filter",
				 id);
		problem_hint(report->problem, "leave the filter out, or widen its time range");
	}
	return -ENOENT;
}

/* Leaves the result unset if the context has nothing. */
static void show_context(struct report *report, const char *id)
{
	const struct full_row *row;
	struct buf handles = {0};
	struct scope scope;
	struct sums sums;
	struct full_rows rows = {.sums = &sums};

	READ(context_handles, report->reader, id, &handles);
	scope_open(&scope, report, &report->request->filter);
	sums_collect(&sums, &scope, keys_within(&scope, GROUP_STACK), DETAIL_NONE, &handles);
	full_rows_list(&rows, table_next(&sums.rows, NULL));
	if ((row = full_rows_at(&rows, 0))) {
		report->result = row_to_json(&sums, row);
		rows_add_stack(report, report->result, row->sum.context);
		answer_add_summary(&sums, true);
		json_object_set_new(report->result, "by",
				    json_string(request_metric(report->request)->name));
	}
	full_rows_free(&rows);
	sums_free(&sums);
	scope_close(&scope);
	buf_free(&handles);
}

static int report_show(struct report *report)
{
	char id[CONTEXT_ID_SIZE];
	int rc = report_find_context(report, id);

	if (rc < 0)
		return rc;
	show_context(report, id);
	/* `growth` gives the ids of both kinds. */
	if (!report->result && !report->request->has_kind &&
	    !metric_is_of_moment(report->request->by)) {
		kinds_switch(report, MEMORY_MMAP);
		show_context(report, id);
		kinds_switch(report, MEMORY_HEAP);
	}
	return report->result ? 0 : refuse_context(report, id);
}

ROUTE(query) = {"GET", "/v1/query", QUERY_TAKES, report_query, NULL};

ROUTE(show) = {"GET", "/v1/show", SHOW_TAKES, report_show, NULL};
