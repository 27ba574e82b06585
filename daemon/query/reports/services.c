/* Lists the values that a filter can use: services with their hosts and builds, and labels. */
#include <stdlib.h>

#include "daemon/query/engine/empty.h"
#include "daemon/query/engine/json.h"

/* A series, and what it has in the range. */
struct presence {
	const struct series *series;
	int64_t running, last_ms;
};

struct survey {
	struct series_set series;
	struct presence *all; /* one for each of those */
};

static void add_process(void *argument, const struct process *process)
{
	const struct survey *survey = argument;
	struct presence *presence = &survey->all[process->series - survey->series.all];

	presence->running += process->ended_ms == UNKNOWN;
	presence->last_ms = MAX(presence->last_ms, process->reported_ms);
}

static void add_window(void *argument, const struct series *series, const struct reading *reading)
{
	const struct survey *survey = argument;
	struct presence *presence =
		&survey->all[series_set_find(survey->series, series->row) - survey->series.all];

	presence->last_ms = MAX(presence->last_ms, reading->time_ms);
}

static int by_service_then_latest(const void *left, const void *right)
{
	const struct presence *a = left, *b = right;
	int order = strcmp(a->series->service, b->series->service);

	if (order)
		return order;
	if (a->last_ms != b->last_ms)
		return ORDER(b->last_ms, a->last_ms);
	order = strcmp(a->series->host, b->series->host);
	return order ? order : strcmp(a->series->build_id, b->series->build_id);
}

/* Imports have no processes, and other rows may be kept for longer than their processes. */
static void add_windows(const struct scope *scope, struct survey *survey)
{
	static const struct scan times = {DETAIL_NONE, NULL, MERGE_CONTEXTS, true};
	bool outlasts_hosts =
		scope->range.from_ms < scope->resolutions[RESOLUTION_BY_HOST].complete_since_ms;
	struct reader *reader = scope->report->reader;
	struct range by_host = {
		.count = 1,
		.pieces = {{RESOLUTION_BY_HOST, window_start(scope->range.from_ms, HOUR_MS),
			    scope->range.to_ms}}};
	struct buf unseen = {0}, imported = {0};

	SCOPE_FOREACH (series, scope)
		if (series->imported || scope->processes_since_ms ||
		    (series->kind == SERIES_SUMMED && outlasts_hosts))
			buf_put(&unseen, series, sizeof *series);
	for (size_t i = 0; i < survey->series.count && !scope->by_host; i++)
		if (survey->series.all[i].imported &&
		    survey->series.all[i].kind == SERIES_FORWARDED)
			buf_put(&imported, &survey->series.all[i], sizeof(struct series));
	if (unseen.failed || imported.failed)
		reader_out_of_memory(reader);
	READ(windows, reader, series_set_of(&unseen), &scope->range, &times, add_window, survey);
	READ(windows, reader, series_set_of(&imported), &by_host, &times, add_window, survey);
	buf_free(&unseen);
	buf_free(&imported);
}

/* The series that have something in the range, for the caller to free. */
static struct presence *list_present(const struct scope *scope, size_t *count)
{
	struct reader *reader = scope->report->reader;
	struct survey survey = {series_set_of(&scope->matching), NULL};

	*count = 0;
	if (!(survey.all = reader_allocated(reader,
					    calloc(survey.series.count + 1, sizeof *survey.all))))
		return NULL;
	for (size_t i = 0; i < survey.series.count; i++)
		survey.all[i] = (struct presence){&survey.series.all[i], 0, UNKNOWN};
	READ(processes, reader, survey.series, &scope->range, scope->filter.pid, PROCESSES_ALL,
	     add_process, &survey);
	if (scope->has_allocated)
		add_windows(scope, &survey);
	for (size_t i = 0; i < survey.series.count; i++)
		if (survey.all[i].last_ms != UNKNOWN)
			survey.all[(*count)++] = survey.all[i];
	qsort(survey.all, *count, sizeof *survey.all, by_service_then_latest);
	return survey.all;
}

/* Frees the object, and returns an array of its keys. */
static json_t *keys_in(json_t *set)
{
	json_t *list = json_array(), *unused;
	const char *key;

	json_object_foreach (set, key, unused)
		json_array_append_new(list, json_string(key));
	json_decref(set);
	return list;
}

/* From the `count` series of one service. */
static json_t *service_to_json(const struct sums *sums, const struct presence *first, size_t count)
{
	json_t *hosts = json_object(), *builds = json_object(), *row;
	struct figures nothing = figures_new(false, false);
	struct hash128 key = hash128(first->series->service, strlen(first->series->service));
	const struct sum *sum = table_find(&sums->rows, &key);
	int64_t running = 0;

	for (const struct presence *each = first; each < first + count; each++) {
		running += each->running;
		scope_note_series(sums->scope, &nothing, each->series);
		if (each->series->kind != SERIES_SUMMED)
			json_object_set_new(hosts, each->series->host, json_null());
		if (each->series->build_id[0])
			json_object_set_new(builds, each->series->build_id, json_null());
	}
	row = json_pack("{ss sI so}", "service", first->series->service, "running",
			(json_int_t)running, "reported", time_to_json(first->last_ms));
	answer_add_figures(row, sum ? &sum->figures : &nothing);
	json_object_set_new(row, "hosts", keys_in(hosts));
	json_object_set_new(row, "builds", keys_in(builds));
	return row;
}

static int report_services(struct report *report)
{
	struct presence *present;
	struct scope scope;
	struct sums sums;
	size_t count;

	scope_open(&scope, report, &report->request->filter);
	sums_collect(&sums, &scope, keys_within(&scope, GROUP_SERVICE), DETAIL_NONE, NULL);
	present = list_present(&scope, &count);
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count &&
		       strcmp(present[end].series->service, present[first].series->service) == 0)
			end++;
		rows_put(report, service_to_json(&sums, present + first, end - first));
	}
	report->result = json_object();
	answer_add_summary(&sums, count);
	rows_end(report, report->rows.count);
	free(present);
	sums_free(&sums);
	scope_close(&scope);
	return 0;
}

/* `found` has a row under each KEY=VALUE. The series come in the order of their services. */
static void add_label(json_t *found, const char *key, json_t *value,
		      const struct presence *presence)
{
	json_t *name = json_sprintf("%s=%s", key, json_string_value(value));
	json_t *row = name ? json_object_get(found, json_string_value(name)) : NULL, *running,
	       *services;
	const char *last;

	if (!row) {
		row = json_pack("{ss sO si s[]}", "key", key, "value", value, "running", 0,
				"services");
		if (json_object_set_new(found, json_string_value(name), row) < 0)
			row = NULL;
	}
	running = json_object_get(row, "running");
	json_integer_set(running, json_integer_value(running) + presence->running);
	services = json_object_get(row, "services");
	last = json_string_value(json_array_get(services, json_array_size(services) - 1));
	if (!last || strcmp(last, presence->series->service) != 0)
		json_array_append_new(services, json_string(presence->series->service));
	json_decref(name);
}

static int by_text(const void *left, const void *right)
{
	return strverscmp(*(const char *const *)left, *(const char *const *)right);
}

static void put_in_order_of_keys(struct report *report, json_t *object)
{
	const char **keys = calloc(json_object_size(object) + 1, sizeof *keys), *key;
	json_t *unused;
	size_t count = 0;

	if (!reader_allocated(report->reader, keys))
		return;
	json_object_foreach (object, key, unused)
		keys[count++] = key;
	qsort(keys, count, sizeof *keys, by_text);
	for (size_t i = 0; i < count; i++)
		rows_put(report, json_incref(json_object_get(object, keys[i])));
	free(keys);
}

static int report_labels(struct report *report)
{
	json_t *found = json_object();
	struct presence *present;
	struct scope scope;
	size_t count;

	scope_open(&scope, report, &report->request->filter);
	present = list_present(&scope, &count);
	for (size_t i = 0; i < count; i++) {
		json_t *labels = json_loads(present[i].series->labels, 0, NULL), *value;
		const char *key;

		json_object_foreach (labels, key, value)
			add_label(found, key, value, &present[i]);
		json_decref(labels);
	}
	report->result =
		json_pack("{so}", "range", range_to_json(&scope.range, report->request->now_ms));
	if (!count)
		empty_add(report, &scope.filter);
	put_in_order_of_keys(report, found);
	rows_end(report, json_object_size(found));
	json_decref(found);
	free(present);
	scope_close(&scope);
	return 0;
}

ROUTE(services) = {"GET", "/v1/services", SERVICES_TAKES, report_services, NULL};

ROUTE(labels) = {"GET", "/v1/labels", LABELS_TAKES, report_labels, NULL};
