#include "daemon/query/engine/report.h"

#include <errno.h>
#include <stdlib.h>

#include "daemon/query/engine/json.h"
#include "proto/base/clock.h"
#include "proto/model/gaps.h"

#define DEADLINE_MS (30 * SECOND_MS)
#define LARGE_ANSWER_EXTRA_MS (4 * MINUTE_MS)
#define SYMBOL_WAIT_MS (5 * SECOND_MS)

void report_warn(struct report *report, json_t *warning)
{
	size_t known = 0;

	if (!report->warnings)
		report->warnings = json_array();
	while (known < json_array_size(report->warnings) &&
	       !json_equal(json_array_get(report->warnings, known), warning))
		known++;
	if (known == json_array_size(report->warnings))
		json_array_append(report->warnings, warning);
	json_decref(warning);
}

/* Done here so that no report can leave out what its data lacks. */
static void add_warnings(struct report *report)
{
	const struct request *request = report->request;

#define X(bit, name, key, warning)     \
	if (report->gaps & GAP_##name) \
		report_warn(report, json_string(warning "; see 'memprofctl processes'"));
	GAPS(X)
#undef X
	if (request_metric(request) != request->by && request_has(request, "by"))
		report_warn(
			report,
			json_sprintf(
				"%s is not kept for single processes, so this is %s; leave --pid out for the former",
				request->by->name, request_metric(request)->name));
	if (!json_object_get(report->result, "warnings") &&
	    (report->warnings || report->dropped || report->saw_gap))
		json_object_set_new(report->result, "warnings",
				    warnings_to_json(report, report->dropped));
	json_array_extend(json_object_get(report->result, "warnings"), report->warnings);
}

static report_function *function_at(const char *path)
{
	REGISTRY_FOREACH (routes, struct route, route)
		if (strcmp(route->path, path) == 0)
			return route->report;
	abort();
}

void report_put_part(struct report *report, const char *path, const struct request *request)
{
	const struct request *whole = report->request;
	const struct problem *problem = report->problem;

	report->request = request;
	rows_begin_part(report);
	if (function_at(path)(report) == 0) {
		add_warnings(report);
	} else {
		json_decref(report->result);
		report->result = problem_to_json(problem);
	}
	rows_end_part(report);
	json_decref(report->result);
	json_decref(report->warnings);
	report->result = report->warnings = NULL;
	report->request = whole;
}

void report_flush(struct report *report)
{
	if (report->body.failed)
		reader_out_of_memory(report->reader);
	if (report->body.size < ANSWER_PIECE_BYTES || report->body.failed || report->file.is_full)
		return;
	if (!report->file.is_open)
		report->reader->deadline_ms += LARGE_ANSWER_EXTRA_MS;
	answer_file_take(&report->file, report->daemon->config->state_dir, &report->body);
}

void report_clear(struct report *report)
{
	json_decref(report->result);
	json_decref(report->warnings);
	report->result = report->warnings = NULL;
	buf_free(&report->head);
	answer_file_close(&report->file);
	buf_free(&report->body);
	buf_free(&report->rows.frame_texts);
	buf_free(&report->rows.frame_places);
	json_decref(report->rows.columns);
	buf_free(&report->rows.first_rows);
	report->rows = (struct row_writer){0};
}

static int run_once(struct report *report, report_function *function)
{
	int rc, read_rc;

	report_clear(report);
	reader_begin(report->reader, monotonic_ms() + DEADLINE_MS);
	stacks_init(&report->stacks, report->reader, report->request,
		    report->daemon->config->wrappers);
	report->reader->db.memory = report->request->kind;
	report->gaps = report->dropped = 0;
	if ((rc = function(report)) == 0)
		add_warnings(report);
	stacks_free(&report->stacks);
	read_rc = reader_end(report->reader, report->problem);
	return read_rc < 0 ? read_rc : rc;
}

int report_run(struct report *report, report_function *function)
{
	struct symbolizer *symbolizer = report->daemon->symbolizer;
	const struct reader *reader = report->reader;
	bool was_busy = symbolizer && symbolizer_is_busy(symbolizer);
	int rc = run_once(report, function);

	if (!symbolizer || (!reader->saw_pending && !(was_busy && reader->saw_no_debug_info)))
		return rc;
	symbolizer_wake(symbolizer);
	symbolizer_settle(symbolizer, SYMBOL_WAIT_MS);
	return run_once(report, function);
}

int report_find_context(struct report *report, char id[CONTEXT_ID_SIZE])
{
	const char *prefix = report->request->context;
	char ids[2][CONTEXT_ID_SIZE];
	size_t count = READ(find_contexts, report->reader, prefix, ids, COUNT_OF(ids));

	if (!count) {
		problem_describe(report->problem, "no context's id starts with %s", prefix);
		problem_hint(report->problem, "'memprofctl query' lists them");
		return -ENOENT;
	}
	if (count > 1) {
		problem_describe(report->problem,
				 "several contexts start with %s, such as %s and %s", prefix,
				 ids[0], ids[1]);
		problem_hint(report->problem, "give more digits");
		return -EINVAL;
	}
	memcpy(id, ids[0], CONTEXT_ID_SIZE);
	return 0;
}
