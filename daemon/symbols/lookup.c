#include "daemon/symbols/lookup.h"

#include <assert.h>
#include <errno.h>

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

static struct coder read_module(const struct lookup *lookup, struct module_info *module)
{
	struct coder coder = {
		.in = cursor_over((struct slice){lookup->answer.data, lookup->answer.size})};

	*module = (struct module_info){.uid = lookup->module.uid,
				       .build_id = lookup->module.build_id};
	child_code_module(&coder, module);
	return coder;
}

static bool is_well_formed(const struct lookup *lookup)
{
	struct symbols symbols = {0};
	struct module_info module;
	struct coder coder = read_module(lookup, &module);

	for (size_t i = 0; i < BUF_COUNT(&lookup->module.locations, int64_t); i++)
		code_symbols(&coder, &symbols);
	return !coder.in.failed;
}

/* If the child fails on the debug information, it is run again for the symbol table alone. */
static int ask_child(const struct config *config, struct lookup *lookup,
		     const _Atomic bool *interrupted)
{
	struct buf files = {0};
	struct child_task task = {lookup->module.build_id,
				  &files,
				  &lookup->module.addresses,
				  QUALITY_DEBUG_INFO,
				  config->symbol_timeout_ms,
				  config->symbol_memory,
				  interrupted};
	struct problem problem;
	int rc = 0;

	files_list(config, lookup->module.uid, lookup->module.build_id, &files);
	for (; files.size && !files.failed && task.quality > QUALITY_NONE; task.quality--) {
		counters.symbolizer_runs++;
		rc = child_run(&task, &lookup->answer, &problem);
		if (rc == 0 && !is_well_formed(lookup))
			rc = problem_set(&problem, -EIO, "the answer is malformed");
		if (rc == 0 || rc == -EINTR)
			break;
		counters.symbolizer_failures++;
		log_limited("cannot read the %s of %s (%s): %s",
			    task.quality == QUALITY_DEBUG_INFO ? "debug information"
							       : "symbol table",
			    lookup->module.name, lookup->module.build_id, problem.cause);
		buf_truncate(&lookup->answer, 0);
		if (rc == -EAGAIN)
			break;
		rc = 0;
	}
	if (files.failed)
		rc = -ENOMEM;
	buf_free(&files);
	return rc;
}

/* An empty answer reads as zeros, which mean no symbols. */
static void store_answer(struct db *db, void *argument)
{
	const struct lookup *lookup = argument;
	const struct pending_module *pending = &lookup->module;
	struct symbols symbols = {0};
	struct module_info module;
	struct coder coder = read_module(lookup, &module);

	assert(pending->locations.size == pending->addresses.size);
	if (!symbols_describe_module(db, pending->row, &module))
		return;
	for (size_t i = 0; i < BUF_COUNT(&pending->locations, int64_t); i++) {
		code_symbols(&coder, &symbols);
		symbols_take_from_lookup(db, BUF_ITEMS(&pending->locations, int64_t)[i],
					 pending->row, BUF_ITEMS(&pending->addresses, int64_t)[i],
					 &symbols);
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
