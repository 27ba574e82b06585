/* The daemon's health and each service's totals, in Prometheus's text format. */
#include <inttypes.h>
#include <math.h>

#include "daemon/admin/leak_watch.h"
#include "daemon/admin/status.h"
#include "daemon/query/engine/resident.h"
#include "daemon/query/export/scrape_totals.h"
#include "proto/base/text.h"

static void put_family(struct buf *out, const char *name, bool is_counter, const char *help)
{
	buf_printf(out, "# HELP memprofd_%s %s\n# TYPE memprofd_%s %s\n", name, help, name,
		   is_counter ? "counter" : "gauge");
}

static void put_gauge(struct buf *out, const char *name, const char *help, json_t *value)
{
	if (!json_is_integer(value) && !json_is_boolean(value))
		return;
	put_family(out, name, false, help);
	buf_printf(out, "memprofd_%s %lld\n", name,
		   json_is_true(value) ? 1 : json_integer_value(value));
}

static void put_label_value(struct buf *out, const char *text)
{
	struct buf printable = {0};

	text_put_printable(&printable, text);
	for (const char *at = buf_text(&printable); *at; at++) {
		if (*at == '"' || *at == '\\')
			buf_put_byte(out, '\\');
		buf_put(out, at, 1);
	}
	out->failed |= printable.failed;
	buf_free(&printable);
}

/* Leaves the braces open, for more labels. */
static void begin_service(struct buf *out, const char *name, const char *service)
{
	buf_printf(out, "memprofd_%s{service=\"", name);
	put_label_value(out, service);
	buf_put_byte(out, '"');
}

static void put_of_service(struct buf *out, const char *name, const char *service, int64_t value)
{
	begin_service(out, name, service);
	buf_printf(out, "} %" PRId64 "\n", value);
}

static void put_resident(void *out, const char *service, int64_t bytes)
{
	put_of_service(out, "service_resident_bytes", service, bytes);
}

struct unclean_exits {
	struct reader *reader;
	struct table latest;
};

struct unclean_exit {
	struct hash128 key;
	const char *service;
	int64_t time_ms;
};

static void note_unclean_exit(void *argument, const struct process *process)
{
	struct unclean_exits *exits = argument;
	const char *service = process->series->service;
	struct hash128 key = hash128(service, strlen(service));
	struct unclean_exit *latest;

	if (!process_was_killed(process) ||
	    !(latest = reader_allocated(exits->reader, table_insert(&exits->latest, &key, NULL))))
		return;
	latest->service = service;
	latest->time_ms = MAX(latest->time_ms, process->ended_ms);
}

/* A time, because Prometheus would miss a counter's first rise, and any just before a restart. */
static void put_unclean_exits(const struct scope *scope)
{
	static const char name[] = "service_last_unclean_exit_time_seconds";
	struct unclean_exits exits = {scope->report->reader, TABLE_OF(struct unclean_exit)};
	struct buf *out = &scope->report->body;

	put_family(out, name, false,
		   "When one of its processes last ended without a clean exit, in Unix time.");
	READ(processes, exits.reader, series_set_of(&scope->owners), &scope->range, UNKNOWN,
	     PROCESSES_WITHOUT_GOODBYE, note_unclean_exit, &exits);
	TABLE_FOREACH (struct unclean_exit, latest, &exits.latest)
		put_of_service(out, name, latest->service, latest->time_ms / SECOND_MS);
	table_free(&exits.latest);
}

static void put_leak_family(struct buf *out, const struct table *services, bool is_error)
{
	const char *name = is_error ? "service_leak_standard_error_bytes_per_second"
				    : "service_leak_bytes_per_second";

	put_family(
		out, name, false,
		is_error
			? "The sampling error of the leak rate."
			: "How fast the stacks that memprofctl growth lists rise in its running processes. Known from the second scrape on.");
	TABLE_FOREACH (struct service_leak, service, services) {
		for (size_t kind = 0; kind < MEMORY_SUMMED_COUNT; kind++) {
			const struct leak_rate *rate = &service->kinds[kind];

			if (!rate->processes)
				continue;
			begin_service(out, name, service->service);
			buf_printf(out, ",kind=\"%s\"} %.9g\n", memory_kind_names[kind],
				   is_error ? sqrt(rate->variance) : rate->bytes_per_second);
		}
	}
}

static void put_leaks(void *out, const struct table *services, bool is_failing)
{
	put_leak_family(out, services, false);
	put_leak_family(out, services, true);
	put_gauge(out, "leak_rates_failing", "1 while the leak rates cannot be worked out.",
		  json_boolean(is_failing));
}

static void write_services(struct scrape_totals *totals, const struct scope *scope)
{
	static const struct {
		const char *name, *help;
		const struct metric *metric;
	} families[] = {
		{"service_allocations_total", "Blocks that the service has allocated.",
		 &metric_allocs},
		{"service_allocated_bytes_total", "Bytes that the service has allocated.",
		 &metric_alloc_bytes},
		{"service_live_objects", "Blocks that its running processes hold.",
		 &metric_live_objects},
		{"service_live_bytes", "Bytes that its running processes hold.",
		 &metric_live_bytes},
	};
	struct buf *out = &scope->report->body;

	for (size_t i = 0; i < COUNT_OF(families); i++) {
		put_family(out, families[i].name, families[i].metric->kind == METRIC_ADDS,
			   families[i].help);
		TABLE_FOREACH (struct scrape_entry, entry, &totals->entries) {
			struct figures figures = scrape_figures(entry);
			int64_t value = metric_value(families[i].metric, &figures);

			if (entry->size && value != UNKNOWN)
				put_of_service(out, families[i].name,
					       (const char *)totals->names.data + entry->start,
					       value);
		}
	}
	put_family(out, "service_resident_bytes", false,
		   "The RSS of its running process, or the PSS of several.");
	resident_by_service(scope, put_resident, out);
	put_unclean_exits(scope);
}

/* A metric for each number in one of the status's objects. */
static void put_numbers(struct buf *out, json_t *status, const char *section)
{
	bool are_counters = strcmp(section, "counters") == 0;
	const char *key;
	json_t *value;

	json_object_foreach (json_object_get(status, section), key, value) {
		/* `connections` is the number open now, so it is a gauge. */
		bool is_counter = are_counters && strcmp(key, "connections") != 0;
		char name[128], help[192];

		snprintf(name, sizeof name, "%s%s%s", are_counters ? "" : "stored_", key,
			 is_counter ? "_total" : "");
		snprintf(help, sizeof help, "As %s.%s in memprofctl status --json.", section, key);
		put_family(out, name, is_counter, help);
		buf_printf(out, "memprofd_%s %lld\n", name, json_integer_value(value));
	}
}

/* The gauges for forwarding or for ClickHouse, if the daemon does that. */
static void put_progress(struct buf *out, json_t *status, const char *section, const char *waiting)
{
	json_t *progress = json_object_get(status, section);
	char name[64], help[128];

	if (!json_is_object(progress))
		return;
	snprintf(name, sizeof name, "%s_failing", section);
	put_gauge(out, name, "1 while sending there fails.",
		  json_boolean(json_is_string(json_object_get(progress, "error"))));
	snprintf(name, sizeof name, "%s_%s", section, waiting);
	snprintf(help, sizeof help, "As %s.%s in memprofctl status --json.", section, waiting);
	put_gauge(out, name, help, json_object_get(progress, waiting));
}

static int report_metrics(struct report *report)
{
	struct buf *out = &report->body;
	json_t *database;

	/* With ClickHouse, report only this collector's data: Prometheus adds the collectors up. */
	reader_stay_local(report->reader);
	scrape_totals_write(report, GROUP_SERVICE, write_services);
	if (report->daemon->leak_watch)
		leak_watch_read(report->daemon->leak_watch, put_leaks, out);
	status_report(report);
	database = json_object_get(report->result, "database");
	put_family(out, "build_info", false, "The daemon's release.");
	buf_put_text(out, "memprofd_build_info{version=\"" MEMPROFD_VERSION "\"} 1\n");
	put_family(out, "start_time_seconds", false, "When the daemon started, in Unix time.");
	buf_printf(out, "memprofd_start_time_seconds %" PRId64 "\n",
		   report->daemon->started_ms / SECOND_MS);
	put_gauge(out, "resident_bytes", "The daemon's resident memory.",
		  json_object_get(report->result, "resident_bytes"));
	put_gauge(out, "database_bytes", "The size of the database and its log.",
		  json_object_get(database, "bytes"));
	put_gauge(out, "writes_failing", "1 while the database cannot be written.",
		  json_boolean(json_is_string(json_object_get(database, "error"))));
	if (report->daemon->config->listen)
		put_gauge(out, "listen_failing", "1 while the listen address cannot be bound.",
			  json_boolean(report->daemon->listen_error));
	put_progress(out, report->result, "upstream", "waiting_batches");
	put_progress(out, report->result, "clickhouse", "waiting_rows");
	put_numbers(out, report->result, "stored");
	put_numbers(out, report->result, "counters");
	json_object_clear(report->result);
	report->content_type = "text/plain; version=0.0.4; charset=utf-8";
	return 0;
}

ROUTE(metrics) = {"GET", "/metrics", 0, report_metrics, NULL};
