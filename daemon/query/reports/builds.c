/* The builds, with what tells them apart for people: their dates and labels. */
#include <stdlib.h>

#include "daemon/query/engine/empty.h"
#include "daemon/query/engine/json.h"
#include "daemon/query/engine/presence.h"

struct build {
	struct hash128 key;
	const char *id;
	int64_t running, first_ms, last_ms;
	json_t *services; /* as keys */
	json_t *labels;	  /* those that all of its processes have; NULL until one is known */
};

static void keep_shared_labels(struct build *build, const struct series *series)
{
	json_t *labels = json_loads(series->labels, 0, NULL), *value;
	const char *key;
	void *next;

	if (!build->labels)
		build->labels = json_incref(labels);
	json_object_foreach_safe(build->labels, next, key,
				 value) if (!json_equal(value, json_object_get(labels, key)))
		json_object_del(build->labels, key);
	json_decref(labels);
}

static void add_presence(struct build *build, const struct presence *presence)
{
	build->running += presence->running;
	build->first_ms = time_earlier(build->first_ms, presence->first_ms);
	build->last_ms = MAX(build->last_ms, presence->last_ms);
	json_object_set_new(build->services, presence->series->service, json_null());
	if (presence->series->kind != SERIES_SUMMED)
		keep_shared_labels(build, presence->series);
}

static int by_newest(const void *left, const void *right, void *argument UNUSED)
{
	const struct build *a = left, *b = right;

	return a->first_ms != b->first_ms ? ORDER(b->first_ms, a->first_ms) : strcmp(a->id, b->id);
}

static json_t *build_to_json(const struct build *build)
{
	return json_pack("{ss so so sI so so}", "build_id", build->id, "first_seen",
			 time_to_json(build->first_ms), "reported", time_to_json(build->last_ms),
			 "running", (json_int_t)build->running, "services",
			 json_keys_of(json_incref(build->services)), "labels",
			 build->labels ? json_incref(build->labels) : json_object());
}

static int report_builds(struct report *report)
{
	struct table builds = TABLE_OF(struct build);
	struct presence *present;
	struct scope scope;
	size_t count;

	scope_open(&scope, report, &report->request->filter);
	present = presence_list(&scope, &count);
	for (size_t i = 0; i < count; i++) {
		const char *id = present[i].series->build_id;
		struct hash128 key = hash128(id, strlen(id));
		struct build *build;
		bool added;

		if (!id[0] || !(build = reader_allocated(report->reader,
							 table_insert(&builds, &key, &added))))
			continue;
		if (added)
			*build = (struct build){key, id, 0, UNKNOWN, UNKNOWN, json_object(), NULL};
		add_presence(build, &present[i]);
	}
	table_sort(&builds, by_newest, NULL);
	TABLE_FOREACH (struct build, build, &builds) {
		if (report->rows.count < rows_shown(report, builds.count))
			rows_put(report, build_to_json(build));
		json_decref(build->services);
		json_decref(build->labels);
	}
	report->result =
		json_pack("{so}", "range", range_to_json(&scope.range, report->request->now_ms));
	if (!count)
		empty_add(report, &scope.filter);
	rows_end(report, builds.count);
	table_free(&builds);
	free(present);
	scope_close(&scope);
	return 0;
}

ROUTE(builds) = {"GET", "/v1/builds", BUILDS_TAKES, report_builds, NULL};
