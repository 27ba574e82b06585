/* The processes that have reported: the running ones first, then the latest. */
#include <stdlib.h>

#include "daemon/query/engine/empty.h"
#include "daemon/query/engine/json.h"
#include "daemon/query/engine/kinds.h"
#include "daemon/query/engine/moments.h"
#include "daemon/query/engine/resident.h"
#include "proto/model/gaps.h"

struct listing {
	struct reader *reader;
	struct buf all; /* struct process */
};

static void list_process(void *argument, const struct process *process)
{
	struct listing *listing = argument;
	struct process kept = *process;

	kept.program = reader_keep_text(listing->reader, process->program);
	reader_push(listing->reader, &listing->all, &kept, sizeof kept);
}

static int by_relevance(const void *left, const void *right)
{
	const struct process *a = left, *b = right;

	/* As unsigned, the UNKNOWN of a running process is the latest end. */
	if (a->ended_ms != b->ended_ms)
		return ORDER((uint64_t)b->ended_ms, (uint64_t)a->ended_ms);
	return a->started_ms != b->started_ms ? ORDER(b->started_ms, a->started_ms)
					      : process_order(a, b);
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

static json_t *process_to_json(struct scope *scope, const struct process *process)
{
	const struct series *series = process->series;
	bool has_ended = process->ended_ms != UNKNOWN;
	struct tally live = scope_last_level(scope, process);
	unsigned traits = series_dump_traits(series);
	bool has_bytes = !(traits & DUMP_LACKS_LIVE);
	bool has_count = has_bytes && !(traits & DUMP_LACKS_COUNTS);
	bool has_errors = has_bytes && !(traits & DUMP_LACKS_ERRORS);

	return json_pack(
		"{ss so ss ss sI ss ss? so sI ss so so so so so so so s{so so} sI so}", "id",
		process_id_of(process).text, "pid", optional_to_json(process->pid), "service",
		series->service, "host", series->host, "uid", (json_int_t)series->uid, "program",
		process->program, "build_id", series->build_id[0] ? series->build_id : NULL,
		"labels", json_loads(series->labels, 0, NULL), "sample_bytes",
		(json_int_t)series->sample_bytes, "state",
		has_ended && process->gaps & GAP_DETACHED ? "detached"
							  : process_state_names[process->state],
		"clean_exit",
		has_ended && !traits ? json_boolean(process->state != PROCESS_LOST) : json_null(),
		"exit_status", optional_to_json(process->exit_status), "started",
		time_to_json(process->started_ms), "reported", time_to_json(process->reported_ms),
		"ended", time_to_json(process->ended_ms), "live_objects",
		optional_to_json(has_count ? live.count : UNKNOWN), "live_bytes",
		optional_to_json(has_bytes ? live.bytes : UNKNOWN), "standard_error",
		"live_objects",
		standard_error_to_json(has_count && has_errors ? live.count_variance : -1),
		"live_bytes", standard_error_to_json(has_errors ? live.bytes_variance : -1),
		"dropped", (json_int_t)process->dropped, "gaps", gaps_to_json(process->gaps));
}

static json_t *residency_to_json(struct residency residency)
{
	return json_pack("{so so so ss?}", "resident_bytes",
			 optional_to_json(residency.resident_bytes), "peak_resident_bytes",
			 optional_to_json(residency.peak_resident_bytes), "parent_pid",
			 optional_to_json(residency.parent_pid), "title",
			 residency.title[0] ? residency.title : NULL);
}

static void put_processes(struct scope *scope, struct process_set shown)
{
	struct reader *reader = scope->report->reader;
	struct peak *peaks = reader_allocated(reader, calloc(shown.count + 1, sizeof *peaks));
	bool has_inherited = scope_has_inherited(scope, shown);

	if (peaks)
		peaks_of_processes(scope, shown, peaks);
	for (size_t i = 0; peaks && i < shown.count && !reader_failed(reader); i++) {
		json_t *row = process_to_json(scope, &shown.all[i]);
		int64_t inherited = has_inherited ? scope_last_inherited(scope, &shown.all[i]) : 0;
		bool has_peak = peaks[i].bytes != UNKNOWN;

		if (shown.all[i].gaps & GAP_ATTACHED)
			json_object_set_new(row, "watched_since",
					    time_to_json(shown.all[i].started_ms));
		if (inherited)
			json_object_set_new(row, "inherited_bytes", json_integer(inherited));
		json_object_set_new(row, "peak_bytes", optional_to_json(peaks[i].bytes));
		json_object_set_new(row, "peak_time",
				    time_to_json(has_peak ? peaks[i].time_ms : UNKNOWN));
		json_object_set_new(json_object_get(row, "standard_error"), "peak_bytes",
				    standard_error_to_json(has_peak ? peaks[i].variance : -1));
		json_object_update_new(row,
				       residency_to_json(resident_last(reader, &shown.all[i])));
		rows_put(scope->report, row);
	}
	free(peaks);
}

static int report_processes(struct report *report)
{
	const struct request *request = report->request;
	struct listing listing = {.reader = report->reader};
	struct scope scope;
	struct process *all;
	size_t count;

	scope_open(&scope, report, &request->filter);
	READ(processes, report->reader, series_set_of(&scope.owners), &scope.range,
	     request->filter.pid, PROCESSES_ALL, list_process, &listing);
	all = BUF_ITEMS(&listing.all, struct process);
	count = BUF_COUNT(&listing.all, struct process);
	if (count)
		qsort(all, count, sizeof *all, by_relevance);
	put_processes(&scope, (struct process_set){all, rows_shown(report, count)});
	report->result = json_pack("{so so}", "range", range_to_json(&scope.range, request->now_ms),
				   "warnings", warnings_to_json(report, scope.dropped));
	if (!count)
		empty_add(report, &request->filter);
	rows_end(report, count);
	buf_free(&listing.all);
	scope_close(&scope);
	return 0;
}

ROUTE(processes) = {"GET", "/v1/processes", PROCESSES_TAKES, report_processes, NULL};
