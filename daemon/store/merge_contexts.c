#include <stdlib.h>

#include "daemon/store/db/contexts.h"
#include "daemon/store/merge_state.h"
#include "daemon/store/write/symbols.h"

/* A path could be anything on this machine, so a module gets none. */
static int64_t add_location(struct merge_state *state, const struct stored_location *location)
{
	const struct stored_module *module = location->module;
	struct symbols symbols = {.count = MIN(location->count, MAX_INLINE_DEPTH)};
	struct db *db = state->db;
	int64_t module_row = symbols_module_row(
		db, &(struct module_info){state->merge->uid, module->code_address, module->build_id,
					  module->name, "", module->is_system});
	int64_t row = symbols_location_row(db, module_row, location->address, &(bool){false});

	memcpy(symbols.frames, location->frames, symbols.count * sizeof *symbols.frames);
	symbols.quality = location->has_debug_info     ? QUALITY_DEBUG_INFO
			  : symbols.frames[0].function ? QUALITY_SYMBOL_TABLE
						       : QUALITY_NONE;
	symbols_take_from_host(db, row, &symbols, module->is_system);
	symbols_note_function_start(db, row, location->function_start);
	return row;
}

static int64_t location_row(struct merge_state *state, int64_t id)
{
	int64_t row = (int64_t)id_map_get(&state->locations, id);
	const struct stored_location *location;

	if (row || !(location = reader_location(&state->source, id))->module)
		return row;
	row = add_location(state, location);
	if (!id_map_set(&state->locations, id, (uint64_t)row))
		db_out_of_memory(state->db);
	return row;
}

int64_t merge_context_row(struct merge_state *state, int64_t handle)
{
	int64_t row = (int64_t)id_map_get(&state->contexts, handle), uid = state->merge->uid;
	struct stored_context context;
	struct db *db = state->db;
	uint64_t id;

	if (row)
		return row;
	reader_context(&state->source, handle, &context);
	id = context.id[0] ? strtoull(context.id, NULL, 16) : contexts_overflow_id();
	/* A known context may get better names from the file. */
	for (size_t i = 0; i < context.depth; i++)
		context.locations[i] = location_row(state, context.locations[i]);
	if (id == contexts_overflow_id())
		row = contexts_overflow_row(db, uid);
	else if (!(row = contexts_find(db, uid, id)))
		row = contexts_insert(db, uid, id, context.cut, context.locations, context.depth);
	if (!id_map_set(&state->contexts, handle, (uint64_t)row))
		db_out_of_memory(db);
	return row;
}
