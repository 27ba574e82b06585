/* The services, with their hosts and builds. */
#include <stdlib.h>

#include "daemon/query/engine/json.h"
#include "daemon/query/engine/presence.h"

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
	json_object_set_new(row, "hosts", json_keys_of(hosts));
	json_object_set_new(row, "builds", json_keys_of(builds));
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
	present = presence_list(&scope, &count);
	for (size_t first = 0, end; first < count; first = end) {
		end = presence_service_end(present, count, first);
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

ROUTE(services) = {"GET", "/v1/services", SERVICES_TAKES, report_services, NULL};
