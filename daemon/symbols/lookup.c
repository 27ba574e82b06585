#include "daemon/symbols/lookup.h"

#include <errno.h>
#include <stdlib.h>

#include "daemon/core/counters.h"
#include "daemon/core/log.h"
#include "daemon/store/write/outbox.h"
#include "daemon/symbols/answer.h"
#include "daemon/symbols/child.h"
#include "daemon/symbols/files.h"
#include "proto/base/text.h"

#define MAX_ADDRESSES_PER_RUN ((int64_t)50000)

struct lookup {
	int64_t module, uid;
	char *build_id, *name;
	struct buf locations, addresses; /* int64_t each */
	struct buf answer;		 /* empty: nothing was found */
};

/* Users take turns, from the one after `uid`, so that one's slow files do not hold up the rest. */
static void read_pending(struct db *db, struct lookup *lookup)
{
	sqlite3_stmt *row = db_query(db,
				     "SELECT id, uid, build_id, name FROM modules"
				     " WHERE id IN (SELECT module FROM locations WHERE pending)"
				     " ORDER BY uid <= ?, uid, id LIMIT 1",
				     "i", lookup->uid);

	if (!db_step(db, row))
		return;
	lookup->module = sqlite3_column_int64(row, 0);
	lookup->uid = sqlite3_column_int64(row, 1);
	lookup->build_id = db_copy_text(db, row, 2);
	lookup->name = db_copy_text(db, row, 3);
	row = db_query(db,
		       "SELECT id, address FROM locations INDEXED BY pending_locations"
		       " WHERE module = ? AND pending LIMIT ?",
		       "ii", lookup->module, MAX_ADDRESSES_PER_RUN);
	while (db_step(db, row)) {
		buf_put(&lookup->locations, &(int64_t){sqlite3_column_int64(row, 0)},
			sizeof(int64_t));
		buf_put(&lookup->addresses, &(int64_t){sqlite3_column_int64(row, 1)},
			sizeof(int64_t));
	}
	if (lookup->locations.failed || lookup->addresses.failed)
		db_out_of_memory(db);
}

static bool is_well_formed(const struct lookup *lookup)
{
	struct cursor in = cursor_over((struct slice){lookup->answer.data, lookup->answer.size});
	struct source_frame frame;

	cursor_varint(&in);
	cursor_varint(&in);
	for (size_t i = 0; i < BUF_COUNT(&lookup->locations, int64_t); i++) {
		uint64_t quality = cursor_varint(&in), count = cursor_varint(&in);

		if (quality > QUALITY_DEBUG_INFO || count > MAX_INLINE_DEPTH)
			return false;
		while (count--)
			answer_get_frame(&in, &frame);
	}
	return !in.failed;
}

/* If the debug information is too much for the child, the symbol table may still do. */
static int ask_child(const struct config *config, struct lookup *lookup,
		     const _Atomic bool *interrupted)
{
	struct buf files = {0};
	struct child_task task = {lookup->build_id,
				  &files,
				  &lookup->addresses,
				  QUALITY_DEBUG_INFO,
				  config->symbol_timeout_ms,
				  config->symbol_memory,
				  interrupted};
	struct problem problem;
	int rc = 0;

	files_list(config, lookup->uid, lookup->build_id, &files);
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
			    lookup->name, lookup->build_id, problem.cause);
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

static char *optional_text(struct db *db, struct slice text)
{
	return text.size ? db_allocated(db, text_valid(text)) : NULL;
}

static int64_t optional_number(uint64_t number)
{
	return number ? saturate(number) : UNKNOWN;
}

static void store_frame(struct db *db, int64_t location, int64_t depth,
			const struct source_frame *frame, bool inlined)
{
	char *function = optional_text(db, frame->function);
	char *linkage_name = optional_text(db, frame->linkage_name);
	char *file = optional_text(db, frame->file);

	db_run(db, "INSERT INTO frames VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", "iitttuuui", location,
	       depth, function, linkage_name, file, optional_number(frame->line),
	       optional_number(frame->column), optional_number(frame->declaration_line),
	       (int64_t)inlined);
	free(function);
	free(linkage_name);
	free(file);
}

static void store_module(struct db *db, int64_t module, struct cursor *in)
{
	int64_t code_address = saturate(cursor_varint(in)) - 1, is_system = cursor_varint(in) != 0;

	if (code_address != UNKNOWN)
		db_run(db, "UPDATE modules SET code_address = ?, system = ? WHERE id = ?", "iii",
		       code_address, is_system, module);
}

/* Frames never get worse: the file that gave them may have been evicted since. */
static void store_answer(struct db *db, uint64_t epoch UNUSED, void *argument)
{
	static const char settle[] = "UPDATE locations SET pending = 0, quality = max(quality, ?2)"
				     " WHERE id = ?1 AND (module, address) = (?3, ?4)"
				     " RETURNING quality = ?2";
	const struct lookup *lookup = argument;
	struct cursor in = cursor_over((struct slice){lookup->answer.data, lookup->answer.size});

	/* Retention may have given the row to another module during the lookup. */
	if (!db_integer(db,
			db_query(db, "SELECT 1 FROM modules WHERE (id, build_id, uid) = (?, ?, ?)",
				 "iti", lookup->module, lookup->build_id, lookup->uid),
			0))
		return;
	store_module(db, lookup->module, &in);
	for (size_t i = 0; i < BUF_COUNT(&lookup->locations, int64_t); i++) {
		int64_t location = BUF_ITEMS(&lookup->locations, int64_t)[i];
		int64_t quality = (int64_t)cursor_varint(&in), count = (int64_t)cursor_varint(&in);
		bool replace =
			db_integer(db,
				   db_query(db, settle, "iiii", location, quality, lookup->module,
					    BUF_ITEMS(&lookup->addresses, int64_t)[i]),
				   0);

		if (replace)
			db_run(db, "DELETE FROM frames WHERE location = ?", "i", location);
		if (replace && count)
			outbox_note_symbols(db, location);
		for (int64_t depth = 0; depth < count; depth++) {
			struct source_frame frame;

			answer_get_frame(&in, &frame);
			if (replace)
				store_frame(db, location, depth, &frame, depth + 1 < count);
		}
	}
}

int lookup_next_module(const struct daemon *daemon, struct db *db, const _Atomic bool *interrupted,
		       int64_t *last_uid)
{
	struct lookup lookup = {.uid = *last_uid};
	int rc = 0;

	db_begin(db);
	read_pending(db, &lookup);
	if (!db_end(db))
		rc = -EIO;
	else if (lookup.locations.size &&
		 (rc = ask_child(daemon->config, &lookup, interrupted)) == 0)
		rc = writer_call(daemon->writer, store_answer, &lookup) ? 1 : -EIO;
	*last_uid = lookup.uid;
	free(lookup.build_id);
	free(lookup.name);
	buf_free(&lookup.locations);
	buf_free(&lookup.addresses);
	buf_free(&lookup.answer);
	return rc;
}
