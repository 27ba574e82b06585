/* The web page's files, which are built into the daemon. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "daemon/core/embedded.h"
#include "daemon/http/exchange.h"
#include "proto/model/idle.h"

#define FILES_PATH "/web/"

static const char *type_of(const char *name)
{
	const char *extension = strrchr(name, '.');

	if (strcmp(extension, ".js") == 0)
		return "text/javascript; charset=utf-8";
	return strcmp(extension, ".css") == 0 ? "text/css; charset=utf-8"
					      : "text/html; charset=utf-8";
}

static json_t *metric_to_json(const struct metric *metric)
{
	return json_pack(
		"{ss ss ss sb sb sb sb sb sb ss}", "title", metric->title, "key", metric->key,
		"unit", metric_unit_name(metric->unit), "isLevel", metric->kind == METRIC_LEVEL,
		"isMean", metric->kind == METRIC_MEAN, "isPeak", metric->kind == METRIC_PEAK,
		"adds", metric->kind == METRIC_ADDS, "isOnlyForHeap",
		metric_is_of_moment(metric) || metric == &metric_idle_bytes, "isOnlyForMany",
		metric->for_one_process != NULL, "missingHint", metric->missing_hint);
}

/* The tables of metrics and idle times, as a module of the page. */
static void put_metrics(struct buf *out)
{
	json_t *table = json_object();
	char *text;

	METRIC_FOREACH (metric)
		json_object_set_new(table, metric->name, metric_to_json(metric));
	if ((text = json_dumps(table, 0)))
		buf_printf(out, "export default %s;\n", text);
	buf_put_text(out, "export const IDLE_STEPS = [");
	for (size_t i = 0; i < IDLE_STEP_COUNT; i++)
		buf_printf(out, "[%" PRId64 ", \"%s\"],", idle_steps_ms[i], idle_step_titles[i]);
	buf_put_text(out, "];\n");
	json_decref(table);
	free(text);
}

/* The query string holds the page's own state, so it is ignored here. */
static int serve_file(struct exchange *exchange, struct report *report)
{
	const char *name = exchange->path[1] ? exchange->path + strlen(FILES_PATH) : "index.html";
	const struct embedded_file *file = embedded_web;

	while (file->name && strcmp(file->name, name) != 0)
		file++;
	if (file->name)
		buf_put(&report->body, file->content, file->size);
	else if (strcmp(name, "metrics.js") == 0)
		put_metrics(&report->body);
	else
		return problem_set(report->problem, -ENOENT, "the page has no file %.200s", name);
	report->content_type = type_of(name);
	report->result = json_object();
	return 0;
}

ROUTE(page) = {"GET", "/", 0, NULL, serve_file};

ROUTE(page_files) = {"GET", FILES_PATH "*", 0, NULL, serve_file};
