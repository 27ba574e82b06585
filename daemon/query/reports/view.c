/*
 * All that the page shows, in one answer. Each part is an ordinary report. They share one request
 * and one snapshot of the database, so they cannot disagree.
 */
#include "daemon/query/engine/json.h"
#include "daemon/query/engine/sides.h"

static void put_part(struct report *report, const char *name, const char *path,
		     const struct request *request)
{
	buf_printf(&report->body, ",\"%s\":", name);
	report_put_part(report, path, request);
}

static void put_timeline(struct report *report, const char *name, struct request request,
			 const struct metric *metric)
{
	request.by = metric;
	put_part(report, name, "/v1/timeline", &request);
}

static bool has_several_services(struct report *report)
{
	struct buf found = {0};
	struct series_set series;
	bool has_several = false;

	reader_series(report->reader, &report->request->filter, &found);
	series = series_set_of(&found);
	for (size_t i = 1; i < series.count; i++)
		has_several |= strcmp(series.all[i].service, series.all[0].service) != 0;
	reader_free_series(&found);
	return has_several;
}

/* Someone who has chosen nothing yet lands on the overview, if there is a choice to make. */
static enum view choose_view(struct report *report)
{
	const struct request *request = report->request;

	if (request_has(request, "view"))
		return request->view;
	for (const struct parameter *each = request_parameters; each->name; each++)
		if (!strstr("since until limit points", each->name) &&
		    request_has(request, each->name))
			return VIEW_PROFILE;
	return has_several_services(report) ? VIEW_OVERVIEW : VIEW_PROFILE;
}

/* The contexts of the row that was opened, on each side; or the one context that was opened. */
static void put_panel(struct report *report, struct request request)
{
	/* Only whole processes have peaks over time. */
	const struct metric *over_time =
		request.by == &metric_peak_bytes ? &metric_live_bytes : request.by;

	request.sort = NULL;
	request.reverse = false;
	if (request.context) {
		put_part(report, "context", "/v1/show", &request);
		put_timeline(report, "history", request, over_time);
		return;
	}
	request.is_about_base = false;
	put_timeline(report, "history", request, over_time);
	if (request_has_base(&request))
		put_part(report, "change", "/v1/diff", &request);
	request.group = GROUP_STACK;
	put_part(report, "contexts", "/v1/query", &request);
	request.is_about_base = true;
	if (request_has_base(&request))
		put_part(report, "base_contexts", "/v1/query", &request);
}

static void put_main_parts(struct report *report, enum view view, struct request request)
{
	request.context = request.row.key = NULL;
	request.is_about_base = false;
	switch (view) {
	case VIEW_OVERVIEW:
		put_part(report, "table", "/v1/overview", &request);
		return;
	case VIEW_PROFILE:
		put_part(report, "flame", "/v1/flame", &request);
		put_part(report, "table", request_has_base(&request) ? "/v1/diff" : "/v1/query",
			 &request);
		break;
	case VIEW_GROWTH:
		put_part(report, "table", "/v1/growth", &request);
		break;
	case VIEW_PROCESSES:
		put_part(report, "table", "/v1/processes", &request);
		put_timeline(report, "resident", request, &metric_resident_bytes);
		break;
	}
	put_timeline(report, "timeline", request, request.by);
}

/* The times that select the same windows later on. */
static json_t *pinned_range(const struct scope *scope)
{
	return range_to_json(&scope->range, scope->report->request->now_ms + 1);
}

/* If one part needs the rows of each host, which a collector has by the hour, all parts use them.
 */
static json_t *resolve(struct report *report, enum view view)
{
	const struct request *request = report->request;
	json_t *resolved =
		json_pack("{ss ss}", "view", view_names[view], "by", request_metric(request)->name);
	struct scope target, base;

	report->by_host = view != VIEW_PROFILE;
	if (request_has_base(request)) {
		sides_find(&target, &base, report);
		json_object_set_new(resolved, "base_range", pinned_range(&base));
		scope_close(&base);
	} else {
		scope_find(&target, report, &request->filter);
	}
	report->by_host |= target.by_host;
	json_object_set_new(resolved, "range", pinned_range(&target));
	json_object_set_new(resolved, "by_the_hour", json_boolean(target.by_host));
	scope_close(&target);
	return resolved;
}

static int report_view(struct report *report)
{
	const struct request *asked = report->request;
	struct request request = *asked;
	enum view view = choose_view(report);
	json_t *resolved;

	if (view != VIEW_PROFILE)
		request.by = &metric_live_bytes;
	report->request = &request;
	report->rows.labels_frames = true;
	resolved = resolve(report, view);
	put_main_parts(report, view, request);
	if (request.context || request.row.key)
		put_panel(report, request);
	report->result = resolved;
	report->request = asked;
	return 0;
}

ROUTE(view) = {"GET", "/v1/view", VIEW_TAKES, report_view, NULL};
