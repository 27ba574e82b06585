/* How each service is doing, the worst first. */
#include <math.h>
#include <stdlib.h>

#include "daemon/query/engine/empty.h"
#include "daemon/query/engine/json.h"
#include "daemon/query/engine/leak_rates.h"
#include "daemon/query/engine/presence.h"
#include "daemon/query/engine/resident.h"

struct health {
	struct hash128 key; /* the same as in struct sums */
	const char *service;
	int64_t running, killed, resident_bytes;
	struct figures figures;
	double leak_per_second, leak_variance; /* NAN if no process can be judged */
};

struct overview {
	struct scope scope;
	struct table services;
};

static struct health *health_of(const struct overview *overview, const char *service)
{
	struct hash128 key = hash128(service, strlen(service));

	return table_find(&overview->services, &key);
}

static void add_service(struct overview *overview, const struct sums *sums,
			const struct table *leaks, const struct series *series)
{
	struct hash128 key = hash128(series->service, strlen(series->service));
	const struct service_leak *leak = leak_rates_find(leaks, series->service);
	const struct sum *sum = sums_find(sums, &key);
	struct health *health;
	bool added;

	if (!(health = reader_allocated(overview->scope.report->reader,
					table_insert(&overview->services, &key, &added))))
		return;
	if (added) {
		*health = (struct health){key,
					  series->service,
					  0,
					  0,
					  UNKNOWN,
					  sum ? sum->figures : figures_new(false, false),
					  leak ? 0 : NAN,
					  leak ? 0 : NAN};
		health->figures.moment_metric = &metric_peak_bytes;
		for (size_t kind = 0; leak && kind < MEMORY_SUMMED_COUNT; kind++) {
			health->leak_per_second += leak->kinds[kind].bytes_per_second;
			health->leak_variance += leak->kinds[kind].variance;
		}
	}
	scope_note_series(&overview->scope, &health->figures, series);
}

static void add_process(void *argument, const struct process *process)
{
	const struct overview *overview = argument;
	struct health *health = health_of(overview, process->series->service);

	if (!health)
		return;
	if (process_runs_at(process, overview->scope.range.to_ms))
		health->running++;
	else
		health->killed += process_was_killed(process);
}

static void add_resident(void *overview, const char *service, int64_t bytes)
{
	struct health *health = health_of(overview, service);

	if (health)
		health->resident_bytes = bytes;
}

static int by_worst(const void *left, const void *right, void *argument UNUSED)
{
	const struct health *a = left, *b = right;
	double a_leak = fmax(a->leak_per_second, 0), b_leak = fmax(b->leak_per_second, 0);
	int64_t a_bytes = MAX(a->resident_bytes, a->figures.live.bytes),
		b_bytes = MAX(b->resident_bytes, b->figures.live.bytes);

	if (a->killed != b->killed)
		return ORDER(b->killed, a->killed);
	if (a_leak != b_leak)
		return ORDER(b_leak, a_leak);
	if (a_bytes != b_bytes)
		return ORDER(b_bytes, a_bytes);
	if (a->figures.moment.bytes != b->figures.moment.bytes)
		return ORDER(b->figures.moment.bytes, a->figures.moment.bytes);
	return strcmp(a->service, b->service);
}

static json_t *health_to_json(const struct health *health)
{
	json_t *row = json_pack("{ss sI sI so so}", "service", health->service, "running",
				(json_int_t)health->running, "killed", (json_int_t)health->killed,
				"resident_bytes", optional_to_json(health->resident_bytes),
				"leak_bytes_per_second", figure_to_json(health->leak_per_second));

	answer_add_figures(row, &health->figures);
	json_object_set_new(json_object_get(row, "standard_error"), "leak_bytes_per_second",
			    figure_to_json(sqrt(health->leak_variance)));
	return row;
}

static int report_overview(struct report *report)
{
	struct overview overview = {.services = TABLE_OF(struct health)};
	struct scope *scope = &overview.scope;
	struct table leaks = leak_rates_by_service(report);
	struct presence *present;
	struct sums sums;
	size_t count;

	report->by_host = true;
	scope_open(scope, report, &report->request->filter);
	scope->moment_metric = &metric_peak_bytes;
	sums_collect(&sums, scope, keys_within(scope, GROUP_SERVICE), DETAIL_NONE, NULL);
	present = presence_list(scope, &count);
	for (size_t i = 0; i < count; i++)
		add_service(&overview, &sums, &leaks, present[i].series);
	scope_processes(scope, add_process, &overview);
	resident_by_service(scope, add_resident, &overview);
	table_sort(&overview.services, by_worst, NULL);
	for (size_t i = 0; i < rows_shown(report, overview.services.count); i++)
		rows_put(report, health_to_json(table_at(&overview.services, i)));
	report->result =
		json_pack("{so so}", "range", range_to_json(&scope->range, report->request->now_ms),
			  "warnings", warnings_to_json(report, scope->dropped));
	if (!count)
		empty_add(report, &scope->filter);
	rows_end(report, overview.services.count);
	free(present);
	table_free(&overview.services);
	leak_rates_free(&leaks);
	sums_free(&sums);
	scope_close(scope);
	return 0;
}

ROUTE(overview) = {"GET", "/v1/overview", OVERVIEW_TAKES, report_overview, NULL};
