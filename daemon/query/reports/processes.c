/* The processes that have reported: the running ones first, then the latest. */
#include <stdlib.h>

#include "daemon/query/engine/empty.h"
#include "daemon/query/engine/json.h"
#include "proto/model/gaps.h"

struct listed {
	struct stored_process process;
	char *texts;
};

struct listing {
	struct reader *reader;
	struct buf all; /* struct listed */
};

static void list_process(void *argument, const struct stored_process *process)
{
	struct listing *listing = argument;
	struct listed listed = {*process, NULL};

	listed.texts = fields_copy_texts(process_fields, &listed.process);
	if (!listed.texts || !buf_push(&listing->all, &listed, sizeof listed)) {
		reader_out_of_memory(listing->reader);
		free(listed.texts);
	}
}

static int by_relevance(const void *left, const void *right)
{
	const struct stored_process *a = left, *b = right;

	/* As unsigned, the UNKNOWN of a running process is the latest end. */
	if (a->ended_ms != b->ended_ms)
		return ORDER((uint64_t)b->ended_ms, (uint64_t)a->ended_ms);
	return a->started_ms != b->started_ms ? ORDER(b->started_ms, a->started_ms)
					      : process_order(a, b);
}

struct holding {
	struct scope *scope;
	struct tally live;
};

static void add_level(void *argument, const struct stored_series *series UNUSED,
		      const struct reading *reading)
{
	struct holding *holding = argument;

	if (scope_admits(holding->scope, reading->context))
		tally_add(&holding->live, &reading->live);
}

static json_t *gaps_to_json(int64_t gaps)
{
	json_t *names = json_array();

#define X(bit, name, key, warning) \
	if (gaps & GAP_##name)     \
		json_array_append_new(names, json_string(key));
	GAPS(X)
#undef X
	return names;
}

static json_t *process_to_json(struct scope *scope, const struct listed *listed)
{
	const struct stored_process *process = &listed->process;
	const struct stored_series *series = process->series;
	bool has_ended = process->ended_ms != UNKNOWN;
	struct holding holding = {.scope = scope};

	reader_live(scope->report->reader, process, &(struct scan){.detail = DETAIL_NONE},
		    add_level, &holding);
	return json_pack(
		"{ss so ss ss sI ss ss? so sI ss so so so so so sI sI s{so so} sI so}", "id",
		process_id_of(process).text, "pid", optional_to_json(process->pid), "service",
		series->service, "host", series->host, "uid", (json_int_t)series->uid, "program",
		process->program, "build_id", series->build_id[0] ? series->build_id : NULL,
		"labels", json_loads(series->labels, 0, NULL), "sample_bytes",
		(json_int_t)series->sample_bytes, "state", process_state_names[process->state],
		"clean_exit",
		has_ended ? json_boolean(process->state != PROCESS_LOST) : json_null(),
		"exit_status", optional_to_json(process->exit_status), "started",
		time_to_json(process->started_ms), "reported", time_to_json(process->reported_ms),
		"ended", time_to_json(process->ended_ms), "live_objects",
		(json_int_t)holding.live.count, "live_bytes", (json_int_t)holding.live.bytes,
		"standard_error", "live_objects",
		standard_error_to_json(holding.live.count_variance), "live_bytes",
		standard_error_to_json(holding.live.bytes_variance), "dropped",
		(json_int_t)process->dropped, "gaps", gaps_to_json(process->gaps));
}

static int report_processes(struct report *report)
{
	const struct request *request = report->request;
	struct listing listing = {.reader = report->reader};
	struct scope scope;
	struct listed *all;
	size_t count;

	scope_open(&scope, report, &request->filter);
	READ(processes, report->reader, series_set_of(&scope.owners), &scope.range,
	     request->filter.pid, PROCESSES_ALL, list_process, &listing);
	all = BUF_ITEMS(&listing.all, struct listed);
	count = BUF_COUNT(&listing.all, struct listed);
	if (count)
		qsort(all, count, sizeof *all, by_relevance);
	for (size_t i = 0; i < count; i++) {
		if (i < rows_shown(report, count) && !reader_failed(report->reader))
			rows_put(report, process_to_json(&scope, &all[i]));
		free(all[i].texts);
	}
	report->result = json_pack("{so so}", "range", range_to_json(&scope.range, request->now_ms),
				   "warnings", warnings_to_json(report, scope_dropped(&scope)));
	if (!count)
		empty_add(report->result, report, &request->filter);
	rows_end(report, count);
	buf_free(&listing.all);
	scope_close(&scope);
	return 0;
}

ROUTE(processes) = {"GET", "/v1/processes", PROCESSES_TAKES, report_processes, NULL};
