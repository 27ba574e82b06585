#include "daemon/query/engine/report.h"

#include <errno.h>

#include "daemon/query/engine/json.h"
#include "proto/base/clock.h"

#define DEADLINE_MS (30 * SECOND_MS)
#define SYMBOL_WAIT_MS (5 * SECOND_MS)

static int run_once(struct report *report, report_function *function)
{
	int rc, read_rc;

	json_decref(report->result);
	report->result = NULL;
	buf_truncate(&report->body, 0);
	stacks_init(&report->stacks, report->reader, report->request);
	reader_begin(report->reader, monotonic_ms() + DEADLINE_MS);
	rc = function(report);
	answer_frames_free(report);
	stacks_free(&report->stacks);
	read_rc = reader_end(report->reader, report->problem);
	return read_rc < 0 ? read_rc : rc;
}

int report_run(struct report *report, report_function *function)
{
	struct symbolizer *symbolizer = report->daemon->symbolizer;
	const struct reader *reader = report->reader;
	bool was_busy = symbolizer_is_busy(symbolizer);
	int rc = run_once(report, function);

	if (!reader->saw_pending && !(was_busy && reader->saw_no_debug_info))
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
