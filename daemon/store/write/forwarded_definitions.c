/*
 * Stores the modules, symbols and contexts that a host has defined. Repeating it changes nothing.
 */
#include "daemon/store/db/contexts.h"
#include "daemon/store/write/forwarded.h"
#include "daemon/store/write/symbols.h"
#include "proto/fleet/definitions.h"

struct module_row {
	int64_t id;
	bool is_system;
};

struct defining {
	struct db *db;
	bool *added_locations;
	struct buf modules, locations; /* struct module_row, and int64_t rows */
	struct buf *contexts;	       /* int64_t rows */
};

static void push(struct db *db, struct buf *rows, const void *row, size_t size)
{
	if (!buf_push(rows, row, size))
		db_out_of_memory(db);
}

static void take_module(void *argument, const struct module_info *module)
{
	struct defining *defining = argument;
	struct module_row row = {symbols_module_row(defining->db, module), module->is_system};

	push(defining->db, &defining->modules, &row, sizeof row);
}

/* A new location is still looked up here, where `symbols add` may have given a better file. */
static void take_location(void *argument, const struct defined_location *location)
{
	struct defining *defining = argument;
	struct db *db = defining->db;
	struct module_row module;
	int64_t row;

	if (db->error)
		return;
	module = BUF_ITEMS(&defining->modules, struct module_row)[location->module];
	row = symbols_location_row(db, module.id, location->address, defining->added_locations);
	if (location->symbols.quality > QUALITY_NONE)
		symbols_take_from_host(db, row, &location->symbols, module.is_system);
	symbols_note_function_start(db, row, location->function_start);
	push(db, &defining->locations, &row, sizeof row);
}

static void take_context(void *argument, const struct defined_context *context)
{
	struct defining *defining = argument;
	struct db *db = defining->db;
	int64_t row = contexts_find(db, context->uid, context->id), locations[WIRE_MAX_DEPTH];

	if (!row && !db->error) {
		const int64_t *defined = BUF_ITEMS(&defining->locations, int64_t);

		for (size_t i = 0; i < context->depth; i++)
			locations[i] =
				context->locations[i] ? defined[context->locations[i] - 1] : 0;
		row = contexts_insert(db, context->uid, context->id, context->cut, locations,
				      context->depth);
	}
	push(db, defining->contexts, &row, sizeof row);
}

void forwarded_define(struct forwarded *forwarded, struct host_request *request)
{
	static const struct definitions_visitor visitor = {take_module, take_location,
							   take_context};
	struct defining defining = {forwarded->db, &forwarded->added_locations,
				    .contexts = &request->numbers};

	definitions_read(request->content, &visitor, &defining);
	buf_free(&defining.modules);
	buf_free(&defining.locations);
}
