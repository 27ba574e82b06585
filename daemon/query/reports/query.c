/* The top contexts or groups, and one context in full. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "daemon/query/engine/empty.h"
#include "daemon/query/engine/json.h"
#include "daemon/query/engine/kinds.h"
#include "daemon/query/engine/moments.h"
#include "daemon/query/engine/sides.h"
#include "daemon/query/engine/sorting.h"
#include "daemon/query/engine/top.h"

#define CLASS_COLUMN "class"

struct sorted_row {
	struct sum *sum;
	struct sort_value value;
};

static int check_column(struct report *report)
{
#define X(id, name) name,
	static const char *const columns[] = {SITE_COLUMN, CLASS_COLUMN, METRICS(X, X) NULL};
#undef X
	const struct metric *column = metric_named(report->request->sort);

	if (column && metric_is_of_moment(column) && column != report->request->by) {
		problem_describe(report->problem, "this answer has no %s", column->name);
		problem_hint(report->problem, "give --by %s", column->name);
		return -EINVAL;
	}
	return sorting_column(report, columns);
}

static struct sort_value sort_value_of(const struct sums *sums, struct sum *sum)
{
	struct report *report = sums->scope->report;
	const struct request *request = report->request;
	const struct metric *metric =
		request->sort ? metric_named(request->sort) : request_metric(request);
	const char *class;

	if (metric) {
		int64_t value = metric_value(metric, &sum->figures);

		return (struct sort_value){value == UNKNOWN ? NAN : (double)value, NULL};
	}
	if (request->sort && strcmp(request->sort, SITE_COLUMN) == 0)
		return request->group == GROUP_STACK ? sorting_site(report, sum->context)
						     : (struct sort_value){0, sums_name(sums, sum)};
	class = mib_class_name(classified_class(&sum->classified, &request->thresholds));
	return (struct sort_value){class ? 0 : NAN, class};
}

static int by_column(const void *left, const void *right, void *argument)
{
	const struct sorted_row *a = left, *b = right;
	const struct sums *sums = argument;
	const struct request *request = sums->scope->report->request;
	int order = sorting_order(request, a->value, b->value);

	return order ? order : sums_order(sums, request_metric(request), a->sum, b->sum);
}

static void list_by_column(struct full_rows *rows)
{
	struct sums *sums = rows->sums;
	struct report *report = sums->scope->report;
	struct sorted_row *all =
		reader_allocated(report->reader, calloc(sums->rows.count + 1, sizeof *all));
	size_t count = 0;

	if (!all)
		return;
	TABLE_FOREACH (struct sum, sum, &sums->rows)
		all[count++] = (struct sorted_row){sum, sort_value_of(sums, sum)};
	count = top_sort(all, count, sizeof *all, (size_t)report->request->limit, by_column, sums);
	for (size_t i = 0; i < count; i++)
		full_rows_list(rows, all[i].sum);
	free(all);
}

static int report_query(struct report *report)
{
	const struct request *request = report->request;
	const struct metric *metric = request_metric(request);
	const struct full_row *row;
	struct scope scope;
	struct sums sums;
	struct full_rows rows = {.sums = &sums};

	if (check_column(report) < 0)
		return -EINVAL;
	side_open(&scope, report);
	sums_collect(&sums, &scope, keys_within(&scope, request->group),
		     request->sort ? DETAIL_TOTALS : detail_for(metric), NULL);
	if (sorting_is_asked(request))
		list_by_column(&rows);
	else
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
	side_open(&scope, report);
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
