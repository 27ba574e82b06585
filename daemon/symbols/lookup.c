#include "daemon/symbols/lookup.h"

#include <assert.h>
#include <errno.h>
#include <inttypes.h>

#include "daemon/core/counters.h"
#include "daemon/core/log.h"
#include "daemon/store/read/lookups.h"
#include "daemon/store/write/symbols.h"
#include "daemon/symbols/child.h"
#include "daemon/symbols/files.h"

struct lookup {
	struct pending_module module;
	struct buf answer; /* of the child; empty if nothing was found */
};

static struct coder read_summary(const struct lookup *lookup, struct lookup_summary *summary)
{
	const struct pending_module *module = &lookup->module;
	struct coder coder = {
		.in = cursor_over((struct slice){lookup->answer.data, lookup->answer.size})};

	*summary = (struct lookup_summary){{module->uid, UNKNOWN, .build_id = module->build_id},
					   (int64_t)BUF_COUNT(&module->locations, int64_t),
					   module->build_id,
					   ""};
	if (lookup->answer.size)
		child_code_summary(&coder, summary);
	return coder;
}

static int check_answer(const struct lookup *lookup, struct problem *problem)
{
	const struct pending_module *module = &lookup->module;
	struct lookup_summary summary;
	struct coder coder = read_summary(lookup, &summary);
	struct symbols symbols = {0};

	if (!summary.count || (size_t)summary.count > BUF_COUNT(&module->locations, int64_t))
		cursor_fail(&coder.in);
	for (int64_t i = 0; i < summary.count && !coder.in.failed; i++)
		child_code_location(&coder, &symbols, 0);
	if (coder.in.failed)
		return problem_set(problem, -EIO, "the answer is malformed");
	if (summary.fault[0])
		log_limited("cannot read all the debug information of %s (%s): %s", module->name,
			    module->build_id, summary.fault);
	return 0;
}

/* False if the module has no files. */
static bool list_arguments(const struct config *config, const struct pending_module *module,
			   struct buf *arguments)
{
	size_t before_files;

	buf_printf(arguments, "%" PRId64 "%c", module->uid, 0);
	child_add_argument(arguments, module->path);
	files_put_added_parts(config, arguments);
	buf_put_byte(arguments, 0);
	before_files = arguments->size;
	files_list(config, module->uid, module->build_id, arguments);
	return arguments->size > before_files || arguments->failed;
}

/* If the child fails on the debug information, it is run again for the symbol table alone. */
static int ask_child(const struct config *config, struct lookup *lookup,
		     const _Atomic bool *interrupted)
{
	static const char *const jobs[][2] = {{JOB_DEBUG_INFO, "debug information"},
					      {JOB_SYMBOL_TABLE, "symbol table"}};
	const struct pending_module *module = &lookup->module;
	struct buf arguments = {0};
	struct child_task task = {.build_id = module->build_id,
				  .arguments = &arguments,
				  .input = {module->addresses.data, module->addresses.size},
				  .timeout_ms = config->symbol_timeout_ms,
				  .timeout_setting = "symbol-timeout",
				  .memory = config->symbol_memory,
				  .interrupted = interrupted};
	bool has_files = list_arguments(config, module, &arguments);
	struct problem problem;
	int rc = 0;

	for (size_t i = 0; has_files && i < COUNT_OF(jobs); i++) {
		counters.symbolizer_runs++;
		task.job = jobs[i][0];
		if ((rc = child_run(&task, &lookup->answer, &problem)) == 0)
			rc = check_answer(lookup, &problem);
		if (rc == 0 || rc == -EINTR)
			break;
		counters.symbolizer_failures++;
		log_limited("cannot read the %s of %s (%s): %s", jobs[i][1], module->name,
			    module->build_id, problem.cause);
		buf_truncate(&lookup->answer, 0);
		if (rc == -EAGAIN)
			break;
		rc = 0;
	}
	buf_free(&arguments);
	return rc;
}

/* An empty answer reads as zeros, which mean no symbols. */
static void store_answer(struct db *db, void *argument)
{
	const struct lookup *lookup = argument;
	const struct pending_module *pending = &lookup->module;
	struct lookup_summary summary;
	struct coder coder = read_summary(lookup, &summary);
	struct symbols symbols = {0};

	assert(pending->locations.size == pending->addresses.size);
	if (!symbols_describe_module(db, pending->row, &summary.module, summary.lacks))
		return;
	/* The system's debug file is no better than the one that a host has read. */
	if (summary.module.is_system)
		symbols_keep_debug_frames(db, pending->row);
	for (int64_t i = 0; i < summary.count; i++) {
		uint64_t function_start = child_code_location(&coder, &symbols, 0);

		symbols_take_from_lookup(db, BUF_ITEMS(&pending->locations, int64_t)[i],
					 pending->row, BUF_ITEMS(&pending->addresses, int64_t)[i],
					 &symbols, function_start);
	}
}

int lookup_next_module(const struct daemon *daemon, struct db *db, const _Atomic bool *interrupted,
		       int64_t *last_uid)
{
	struct lookup lookup = {.module.uid = *last_uid};
	int rc = 0;

	db_begin(db);
	lookups_read_pending(db, &lookup.module);
	if (!db_end(db))
		rc = -EIO;
	else if (lookup.module.locations.size &&
		 (rc = ask_child(daemon->config, &lookup, interrupted)) == 0)
		rc = writer_call(daemon->writer, store_answer, &lookup) ? 1 : -EIO;
	*last_uid = lookup.module.uid;
	lookups_free_pending(&lookup.module);
	buf_free(&lookup.answer);
	return rc;
}
