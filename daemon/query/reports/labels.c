/* The labels that a filter can use. */
#include <stdlib.h>

#include "daemon/query/engine/empty.h"
#include "daemon/query/engine/json.h"
#include "daemon/query/engine/presence.h"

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
	present = presence_list(&scope, &count);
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

ROUTE(labels) = {"GET", "/v1/labels", LABELS_TAKES, report_labels, NULL};
