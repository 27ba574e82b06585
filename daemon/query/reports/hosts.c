/* Lists the hosts that forward here. Those that are silent or have gaps come first. */
#include <inttypes.h>
#include <stdlib.h>

#include "daemon/query/engine/empty.h"
#include "daemon/query/engine/json.h"

struct listed {
	struct stored_host host;
	bool shares_name, shares_origin;
};

struct listing {
	struct reader *reader;
	struct buf all; /* struct listed */
};

static void list_host(void *argument, const struct stored_host *host)
{
	struct listing *listing = argument;
	struct listed listed = {.host = *host};

	listed.host.name = reader_keep_text(listing->reader, host->name);
	listed.host.release = reader_keep_text(listing->reader, host->release);
	reader_push(listing->reader, &listing->all, &listed, sizeof listed);
}

static int by_origin(const void *left, const void *right)
{
	return ORDER(((const struct stored_host *)left)->origin,
		     ((const struct stored_host *)right)->origin);
}

static int by_name(const void *left, const void *right)
{
	const struct stored_host *a = left, *b = right;
	int order = strverscmp(a->name, b->name);

	return order ? order : ORDER(b->contact_ms, a->contact_ms);
}

static int by_trouble(const void *left, const void *right)
{
	const struct stored_host *a = left, *b = right;

	if (a->silent != b->silent)
		return ORDER(b->silent, a->silent);
	return !a->gaps != !b->gaps ? ORDER(b->gaps, a->gaps) : by_name(a, b);
}

static void find_twins(struct listed *all, size_t count)
{
	qsort(all, count, sizeof *all, by_origin);
	for (size_t i = 1; i < count; i++)
		if (all[i].host.origin == all[i - 1].host.origin &&
		    strcmp(all[i].host.name, all[i - 1].host.name) != 0)
			all[i].shares_origin = all[i - 1].shares_origin = true;
	qsort(all, count, sizeof *all, by_name);
	for (size_t i = 1; i < count; i++)
		if (all[i].host.origin != all[i - 1].host.origin &&
		    strcmp(all[i].host.name, all[i - 1].host.name) == 0)
			all[i].shares_name = all[i - 1].shares_name = true;
}

static json_t *host_to_json(const struct listed *listed, int64_t now_ms)
{
	const struct stored_host *host = &listed->host;
	int64_t lag_ms = saturating_add(MAX(now_ms - host->contact_ms, 0), host->behind_ms);
	json_t *notes = json_array();

	if (host->cloned || listed->shares_origin)
		json_array_append_new(notes, json_string("cloned"));
	if (listed->shares_name)
		json_array_append_new(notes, json_string("reinstalled"));
	if (host->collector_restored)
		json_array_append_new(notes, json_string("collector restored"));
	return json_pack("{ss ss so sI ss sI sI sI so so}", "host", host->name, "state",
			 host->silent ? "silent" : "current", "last_contact",
			 time_to_json(host->contact_ms), "lag", (json_int_t)lag_ms, "version",
			 host->release, "dropped_records", (json_int_t)host->dropped_records,
			 "gaps", (json_int_t)host->gaps, "missing_batches",
			 (json_int_t)host->missing_batches, "notes", notes, "origin",
			 json_sprintf("%016" PRIx64, host->origin));
}

static int report_hosts(struct report *report)
{
	const struct request *request = report->request;
	struct listing listing = {.reader = report->reader};
	struct listed *all;
	size_t count;

	READ(hosts, report->reader, false, list_host, &listing);
	all = BUF_ITEMS(&listing.all, struct listed);
	count = BUF_COUNT(&listing.all, struct listed);
	if (count && !reader_failed(report->reader)) {
		find_twins(all, count);
		qsort(all, count, sizeof *all, by_trouble);
	}
	for (size_t i = 0; i < rows_shown(report, count) && !reader_failed(report->reader); i++)
		rows_put(report, host_to_json(&all[i], request->now_ms));
	report->result = json_object();
	if (!count)
		empty_set(
			report, NULL, "no host has forwarded to this daemon",
			"ask a collector with --server, or start a host's daemon with --upstream");
	rows_end(report, count);
	buf_free(&listing.all);
	return 0;
}

ROUTE(hosts) = {"GET", "/v1/hosts", HOSTS_TAKES, report_hosts, NULL};
