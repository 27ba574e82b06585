/* The processes that have reported: the running ones first, then the latest. */
#include <stdlib.h>

#include "daemon/query/json.h"

struct listed {
	struct stored_process process; /* its texts are gone; see the copies */
	char *program, *state;
};

struct listing {
	struct reader *reader;
	struct buf all; /* struct listed */
};

static void list_process(void *argument, const struct stored_process *process)
{
	struct listing *listing = argument;
	struct listed listed = {*process, strdup(process->program), strdup(process->state)};

	if (listed.program && listed.state && buf_push(&listing->all, &listed, sizeof listed))
		return;
	db_allocated(&listing->reader->db, NULL);
	free(listed.program);
	free(listed.state);
}

static int by_relevance(const void *left, const void *right)
{
	const struct stored_process *a = left, *b = right;

	/* As unsigned, the UNKNOWN of a running process is the latest end. */
	if (a->ended_ms != b->ended_ms)
		return ORDER((uint64_t)b->ended_ms, (uint64_t)a->ended_ms);
	return a->started_ms != b->started_ms ? ORDER(b->started_ms, a->started_ms)
					      : ORDER(b->row, a->row);
}

static void add_level(void *live, const struct stored_series *series UNUSED,
		      const struct reading *reading)
{
	tally_add(live, &reading->live);
}

static json_t *json_process(struct reader *reader, const struct listed *listed)
{
	const struct stored_process *process = &listed->process;
	const struct stored_series *series = process->series;
	bool has_ended = process->ended_ms != UNKNOWN;
	struct tally live = {0};

	reader_live(reader, process, add_level, &live);
	return json_pack(
		"{ss so ss ss sI ss ss? so sI ss so so so so so sI sI sI}", "id", process->id,
		"pid", json_optional(process->pid), "service", series->service, "host",
		series->host, "uid", (json_int_t)series->uid, "program", listed->program,
		"build_id", series->build_id[0] ? series->build_id : NULL, "labels",
		json_loads(series->labels, 0, NULL), "sample_bytes",
		(json_int_t)series->sample_bytes, "state", listed->state, "clean_exit",
		has_ended ? json_boolean(strcmp(listed->state, "lost") != 0) : json_null(),
		"exit_status", json_optional(process->exit_status), "started",
		json_time(process->started_ms), "reported", json_time(process->reported_ms),
		"ended", json_time(process->ended_ms), "live_objects", (json_int_t)live.count,
		"live_bytes", (json_int_t)live.bytes, "dropped", (json_int_t)process->dropped);
}

static int report_processes(struct report *report)
{
	const struct request *request = report->request;
	struct range range = reader_range(report->reader, request);
	struct listing listing = {.reader = report->reader};
	json_t *rows = json_array();
	struct buf series = {0};
	struct listed *all;
	size_t count;

	reader_series(report->reader, &request->filter, &series);
	for (size_t i = 0; i < BUF_COUNT(&series, struct stored_series); i++)
		if (!BUF_ITEMS(&series, struct stored_series)[i].imported)
			reader_processes(
				report->reader, &BUF_ITEMS(&series, struct stored_series)[i],
				&range, request->filter.pid, PROCESSES_ALL, list_process, &listing);
	all = BUF_ITEMS(&listing.all, struct listed);
	count = BUF_COUNT(&listing.all, struct listed);
	if (count)
		qsort(all, count, sizeof *all, by_relevance);
	for (size_t i = 0; i < count; i++) {
		if (!request->limit || i < (size_t)request->limit)
			json_array_append_new(rows, json_process(report->reader, &all[i]));
		free(all[i].program);
		free(all[i].state);
	}
	report->result = json_pack("{so sI so}", "range", json_range(&range, request->now_ms),
				   "row_count", (json_int_t)count, "rows", rows);
	buf_free(&listing.all);
	reader_free_series(&series);
	return 0;
}

ROUTE(processes) = {"GET", "/v1/processes", PROCESSES_TAKES, report_processes, NULL};
