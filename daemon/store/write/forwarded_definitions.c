/* Stores the modules, symbols and contexts that a host has defined. Doing so twice changes nothing.
 */
#include <inttypes.h>
#include <stdio.h>

#include "daemon/store/db/columns.h"
#include "daemon/store/write/forwarded.h"
#include "daemon/symbols/answer.h"
#include "proto/fleet/definitions.h"

struct module_row {
	int64_t id;
	bool is_system;
};

struct defining {
	struct forwarded *forwarded;
	struct host_request *request;
	struct buf modules, locations; /* struct module_row, and int64_t rows */
};

static void push(struct db *db, struct buf *rows, const void *row, size_t size)
{
	if (!buf_push(rows, row, size))
		db_out_of_memory(db);
}

static void take_module(void *argument, const struct defined_module *module)
{
	struct defining *defining = argument;
	struct db *db = defining->forwarded->db;
	struct module_row row = {
		db_integer(
			db,
			db_query(
				db,
				"INSERT INTO modules (build_id, uid, name, path, code_address) VALUES (?, ?, ?3, ?4, ?5)"
				" ON CONFLICT DO UPDATE SET code_address = coalesce(code_address, ?5),"
				" name = iif(path = '', ?3, name), path = iif(path = '', ?4, path) RETURNING id",
				"tittu", module->build_id, module->uid, module->name, module->path,
				module->code_address),
			0),
		module->is_system};

	push(db, &defining->modules, &row, sizeof row);
}

static const char *or_null(const char *text)
{
	return text[0] ? text : NULL;
}

static void replace_frames(struct db *db, int64_t id, const struct defined_location *location)
{
	db_run(db, "UPDATE locations SET quality = ? WHERE id = ?", "ii", location->quality, id);
	db_run(db, "DELETE FROM frames WHERE location = ?", "i", id);
	for (size_t depth = 0; depth < location->frame_count; depth++) {
		const struct defined_frame *frame = &location->frames[depth];

		db_run(db, "INSERT INTO frames VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", "iitttuuui", id,
		       (int64_t)depth, or_null(frame->function), or_null(frame->linkage_name),
		       or_null(frame->file), frame->line, frame->column, frame->declaration_line,
		       (int64_t)(depth + 1 < location->frame_count));
	}
}

/* A new location is left pending, since `symbols add` here may have a better file than the host's.
 */
static void take_location(void *argument, const struct defined_location *location)
{
	struct defining *defining = argument;
	struct db *db = defining->forwarded->db;
	int64_t id = 0, quality = QUALITY_NONE, address = (int64_t)location->address;
	struct module_row module;
	sqlite3_stmt *row;

	if (db->error)
		return;
	module = BUF_ITEMS(&defining->modules, struct module_row)[location->module];
	row = db_query(db, "SELECT id, quality FROM locations WHERE module = ? AND address = ?",
		       "ii", module.id, address);
	while (db_step(db, row)) {
		id = db_optional(row, 0);
		quality = db_optional(row, 1);
	}
	if (!id) {
		db_run(db, "INSERT INTO locations (module, address) VALUES (?, ?)", "ii", module.id,
		       address);
		id = sqlite3_last_insert_rowid(db->handle);
		defining->forwarded->added_locations = true;
	}
	if (location->quality > quality) {
		replace_frames(db, id, location);
		if (location->quality == QUALITY_DEBUG_INFO)
			db_run(db, "UPDATE modules SET system = ?1 WHERE id = ?2 AND system != ?1",
			       "ii", (int64_t)module.is_system, module.id);
	}
	push(db, &defining->locations, &id, sizeof id);
}

static int64_t insert_context(struct defining *defining, const struct defined_context *context,
			      const char *hash)
{
	struct db *db = defining->forwarded->db;
	int64_t locations[WIRE_MAX_DEPTH];
	struct buf list = {0};
	const char *text;

	for (size_t i = 0; i < context->depth; i++)
		locations[i] = context->locations[i] ? BUF_ITEMS(&defining->locations,
								 int64_t)[context->locations[i] - 1]
						     : 0;
	columns_put_list(&list, locations, context->depth);
	text = buf_text(&list);
	if (list.failed)
		db_out_of_memory(db);
	db_run(db, "INSERT INTO contexts (hash, uid, cut, stack) VALUES (?, ?, ?, ?)", "tiit", hash,
	       context->uid, (int64_t)context->cut, text);
	buf_free(&list);
	return sqlite3_last_insert_rowid(db->handle);
}

static void take_context(void *argument, const struct defined_context *context)
{
	struct defining *defining = argument;
	struct db *db = defining->forwarded->db;
	char hash[2 * sizeof context->id + 1];
	int64_t number;

	snprintf(hash, sizeof hash, "%016" PRIx64, context->id);
	number = db_integer(db,
			    db_query(db, "SELECT id FROM contexts WHERE hash = ? AND uid = ?", "ti",
				     hash, context->uid),
			    0);
	if (!number && !db->error)
		number = insert_context(defining, context, hash);
	push(db, &defining->request->numbers, &number, sizeof number);
}

void forwarded_define(struct forwarded *forwarded, struct host_request *request)
{
	static const struct definitions_visitor visitor = {take_module, take_location,
							   take_context};
	struct defining defining = {.forwarded = forwarded, .request = request};

	definitions_read(request->content, &visitor, &defining);
	buf_free(&defining.modules);
	buf_free(&defining.locations);
}
