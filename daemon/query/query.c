/* The top contexts or groups, and one context in full. */
#include <errno.h>
#include <stdlib.h>

#include "daemon/query/json.h"

/* One process has live figures only. */
static enum metric metric_for(const struct request *request)
{
	if (request->filter.pid == UNKNOWN)
		return request->by;
	if (request->by == METRIC_ALLOCS)
		return METRIC_LIVE_OBJECTS;
	return request->by == METRIC_ALLOC_BYTES ? METRIC_LIVE_BYTES : request->by;
}

static json_t *group_name(const struct request *request)
{
	if (request->group == GROUP_LABEL)
		return json_sprintf("label:%s", request->group_label);
	return json_string(group_names[request->group]);
}

static int report_query(struct report *report)
{
	const struct request *request = report->request;
	enum metric metric = metric_for(request);
	const struct profile_row **ranked;
	json_t *rows = json_array();
	struct profile profile;

	profile_collect(&profile, report, request->group, NULL);
	ranked = db_allocated(&report->reader->db, profile_ranked(&profile, metric));
	for (int64_t i = 0; ranked && ranked[i] && (!request->limit || i < request->limit); i++)
		json_array_append_new(rows, json_row(report, &profile, ranked[i]));
	report->result =
		json_pack("{ss so}", "by", metric_names[metric], "group", group_name(request));
	json_add_summary(report->result, report, &profile);
	json_object_set_new(report->result, "row_count",
			    json_integer((json_int_t)profile.rows.count));
	json_object_set_new(report->result, "rows", rows);
	free(ranked);
	profile_free(&profile);
	return 0;
}

static int find_context(struct report *report, char id[CONTEXT_ID_SIZE])
{
	const char *prefix = report->request->context;
	char ids[2][CONTEXT_ID_SIZE];
	size_t count = reader_find_contexts(report->reader, prefix, ids, COUNT_OF(ids));

	if (!count) {
		problem_describe(report->problem, "no context's id starts with %s", prefix);
		problem_hint(report->problem, "'memprofctl query' lists them");
		return -ENOENT;
	}
	if (count > 1) {
		problem_describe(report->problem,
				 "several contexts start with %s, such as %s and %s", prefix,
				 ids[0], ids[1]);
		problem_hint(report->problem, "give more digits");
		return -EINVAL;
	}
	memcpy(id, ids[0], CONTEXT_ID_SIZE);
	return 0;
}

static int report_show(struct report *report)
{
	char id[CONTEXT_ID_SIZE];
	struct profile profile;
	int rc = find_context(report, id);

	if (rc < 0)
		return rc;
	profile_collect(&profile, report, GROUP_STACK, id);
	if (profile.rows.count) {
		report->result = json_row(report, &profile, table_at(&profile.rows, 0));
		json_add_summary(report->result, report, &profile);
	} else {
		rc = problem_set(report->problem, -ENOENT,
				 "context %s has nothing that matches the filter", id);
		problem_hint(report->problem, "leave the filter out, or widen its time range");
	}
	profile_free(&profile);
	return rc;
}

ROUTE(query) = {"GET", "/v1/query", QUERY_TAKES, report_query, NULL};

ROUTE(show) = {"GET", "/v1/show", SHOW_TAKES, report_show, NULL};
