#include "daemon/admin/status.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/clickhouse/pusher.h"
#include "daemon/core/counters.h"
#include "daemon/core/directories.h"
#include "daemon/query/engine/json.h"
#include "daemon/store/read/fleet_state.h"
#include "daemon/store/read/forecast.h"
#include "daemon/store/write/unsent.h"
#include "daemon/symbols/fetcher.h"

static int64_t file_size(const char *path, const char *suffix)
{
	char whole[PATH_MAX];
	struct stat status;

	return path_format(whole, "%s%s", path, suffix) && stat(whole, &status) == 0
		       ? status.st_size
		       : 0;
}

static int64_t resident_bytes(void)
{
	FILE *file = fopen("/proc/self/statm", "re");
	char line[128];
	const char *pages = file && fgets(line, sizeof line, file) ? strchr(line, ' ') : NULL;

	if (file)
		fclose(file);
	return pages ? strtoll(pages, NULL, 10) * sysconf(_SC_PAGESIZE) : UNKNOWN;
}

static void add_count(void *stored, const char *name, int64_t count)
{
	json_object_set_new(stored, name, json_integer(count));
}

static json_t *stored_to_json(struct reader *reader)
{
	json_t *stored = json_object();

	reader_counts(reader, add_count, stored);
	return stored;
}

static json_t *counters_to_json(void)
{
	json_t *object = json_object();

#define X(name) json_object_set_new(object, #name, json_integer(counters.name));
	COUNTERS(X)
#undef X
	return object;
}

static json_t *progress_to_json(struct periodic *periodic, const char *url)
{
	struct problem failure;
	int64_t succeeded_ms = periodic_state(periodic, &failure);

	return json_pack("{so so so so}", "url", any_text_to_json(url), "succeeded",
			 time_to_json(succeeded_ms), "error",
			 failure.cause[0] ? any_text_to_json(failure.cause) : json_null(), "hint",
			 failure.hint[0] ? any_text_to_json(failure.hint) : json_null());
}

static json_t *upstream_to_json(const struct daemon *daemon, struct db *db)
{
	struct backlog backlog;
	json_t *upstream;

	if (!daemon->forwarding)
		return json_null();
	backlog = fleet_read_backlog(db);
	upstream = progress_to_json(daemon->forwarding, daemon->config->upstream);
	add_count(upstream, "waiting_batches", backlog.entries);
	add_count(upstream, "waiting_bytes", backlog.bytes);
	add_count(upstream, "dropped_records", backlog.dropped_records);
	return upstream;
}

static json_t *clickhouse_to_json(const struct daemon *daemon, struct db *db)
{
	json_t *clickhouse;

	if (!daemon->pusher)
		return json_null();
	clickhouse = progress_to_json(&daemon->pusher->periodic, daemon->config->clickhouse);
	add_count(clickhouse, "waiting_rows", unsent_count(db));
	return clickhouse;
}

static json_t *retention_to_json(const struct report *report)
{
	static const char *const names[RESOLUTION_IDS] = {"minutes", "hours", "days", "host_hours"};
	const struct config *config = report->daemon->config;
	struct db *db = &report->reader->db;
	json_t *retention = json_pack(
		"{sI sI so}", "max_disk", (json_int_t)config->max_disk, "keep_days",
		(json_int_t)(config->keep_days_ms / DAY_MS), "days_that_fit",
		optional_to_json(forecast_days(db, config->max_disk, report->request->now_ms)));

	for (int64_t i = 0; i < RESOLUTION_IDS; i++) {
		struct reach reach = forecast_reach(db, i);

		json_object_set_new(retention, names[i],
				    json_pack("{so so}", "since", time_to_json(reach.oldest_ms),
					      "whole_since", time_to_json(reach.whole_since_ms)));
	}
	return retention;
}

static json_t *listen_to_json(const struct daemon *daemon)
{
	int error = daemon->listen_error;

	if (!daemon->config->listen)
		return json_null();
	return json_pack("{ss ss?}", "address", daemon->config->listen, "error",
			 error ? strerror(error) : NULL);
}

static json_t *debuginfod_to_json(const struct config *config)
{
	struct buf servers = {0};
	json_t *text;

	if (!config->debuginfod)
		return json_null();
	fetcher_put_servers(config, &servers);
	text = json_string(buf_text(&servers));
	buf_free(&servers);
	return text;
}

int status_report(struct report *report)
{
	const struct daemon *daemon = report->daemon;
	const char *path = daemon->database_path;
	char error[256] = "";

	if (daemon->writer)
		writer_last_error(daemon->writer, error, sizeof error);
	report->result = json_pack(
		"{ss si ss so sI so sI s{so sI so} so so so so}", "version", MEMPROFD_VERSION,
		"pid", getpid(), "host", daemon->config->host, "started",
		time_to_json(daemon->started_ms), "uptime",
		(json_int_t)MAX(report->request->now_ms - daemon->started_ms, 0), "resident_bytes",
		optional_to_json(resident_bytes()), "window", (json_int_t)daemon->config->window_ms,
		"database", "path", any_text_to_json(path), "bytes",
		(json_int_t)file_size(path, "") + file_size(path, "-wal"), "error",
		error[0] ? any_text_to_json(error) : json_null(), "upstream",
		upstream_to_json(daemon, &report->reader->db), "clickhouse",
		clickhouse_to_json(daemon, &report->reader->db), "stored",
		stored_to_json(report->reader), "counters", counters_to_json());
	json_object_set_new(report->result, "listen", listen_to_json(daemon));
	json_object_set_new(report->result, "debuginfod", debuginfod_to_json(daemon->config));
	return 0;
}

/* Scrapers ask for status_report often, so the forecast, which counts rows, is only added here. */
static int report_status(struct report *report)
{
	int rc = status_report(report);

	json_object_set_new(report->result, "retention", retention_to_json(report));
	return rc;
}

ROUTE(status) = {"GET", "/v1/status", 0, report_status, NULL};
