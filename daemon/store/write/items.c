#include "daemon/store/write/items.h"

#include <stdio.h>

#include "daemon/store/db/columns.h"
#include "daemon/store/db/contexts.h"
#include "daemon/store/write/symbols.h"
#include "proto/base/text.h"

/* A module without a path is named by the start of its build id. */
#define SHORT_ID_BYTES 6

static int64_t remember(struct item_writer *writer, struct item *item, int64_t row)
{
	item->row = row;
	item->generation = writer->db->generation;
	return row;
}

int64_t items_series_row(struct item_writer *writer, struct series_item *series)
{
	if (series->item.generation == writer->db->generation)
		return series->item.row;
	return remember(writer, &series->item, series_make_row(writer->db, &series->info));
}

static int64_t module_row(struct item_writer *writer, struct module *module)
{
	char build_id[BUILD_ID_TEXT_SIZE], short_id[2 * SHORT_ID_BYTES + 1];
	struct module_info info = {module->uid, module->code_address, build_id,
				   short_id,	module->path,	      false};

	if (module->item.generation == writer->db->generation)
		return module->item.row;
	text_hex(build_id, module->build_id.bytes, module->build_id.size);
	text_hex(short_id, module->build_id.bytes, MIN(module->build_id.size, SHORT_ID_BYTES));
	if (module->path[0])
		info.name = text_basename(module->path);
	return remember(writer, &module->item, symbols_module_row(writer->db, &info));
}

static int64_t location_row(struct item_writer *writer, const struct stack_frame *frame)
{
	int64_t module = module_row(writer, frame->module);
	struct recent_location *recent =
		&writer->recent[hash64(&frame->address, sizeof frame->address, (uint64_t)module) %
				COUNT_OF(writer->recent)];

	if (!recent->row || recent->module != module || recent->address != frame->address)
		*recent = (struct recent_location){module, frame->address,
						   symbols_location_row(writer->db, module,
									frame->address,
									&writer->added_locations)};
	return recent->row;
}

static int64_t insert_context(struct item_writer *writer, const struct stack *stack)
{
	int64_t locations[WIRE_MAX_DEPTH];

	for (size_t i = 0; i < stack->depth; i++)
		locations[i] =
			stack->frames[i].module ? location_row(writer, &stack->frames[i]) : 0;
	return contexts_insert(writer->db, stack->uid, stack->context_id, stack->cut, locations,
			       stack->depth);
}

/* If there is none, it notes the shortage for the writer. */
static bool has_room_for_context(struct item_writer *writer, struct series_item *series,
				 int64_t uid)
{
	struct db *db = writer->db;
	struct shortage *shortage;

	if (!writer->max_contexts || contexts_count(db, uid) < writer->max_contexts)
		return true;
	shortage =
		db_allocated(db, table_insert(db->shortages,
					      &(int64_t){items_series_row(writer, series)}, NULL));
	if (shortage)
		shortage->stacks++;
	return false;
}

int64_t items_context_row(struct item_writer *writer, struct series_item *series,
			  struct stack *stack)
{
	bool has_no_frames = !stack->depth && stack->cut;
	int64_t row;

	if (stack->item.generation == writer->db->generation)
		return stack->item.row;
	row = contexts_find(writer->db, stack->uid, stack->context_id);
	stack->in_overflow =
		stack->context_id == contexts_overflow_id() ||
		(!row && (has_no_frames || !has_room_for_context(writer, series, stack->uid)));
	if (!row)
		row = stack->in_overflow ? contexts_overflow_row(writer->db, stack->uid)
					 : insert_context(writer, stack);
	return remember(writer, &stack->item, row);
}

int64_t items_write_process(struct item_writer *writer, struct process_item *process,
			    const struct process *info, const struct stats *stats)
{
	struct process_place place = {UNKNOWN, process->boot_id, process->start_ticks};
	int64_t series = items_series_row(writer, process->series);

	return remember(writer, &process->item,
			process_write_row(writer->db, info, series, place, stats));
}

bool items_load_process(struct db *db, struct catalog *catalog, struct process_item *process)
{
	sqlite3_stmt *row =
		db_query(db,
			 "SELECT boot_id, start_ticks, " SERIES_COLUMNS ", " PROCESS_COLUMNS
			 " FROM processes JOIN series ON series.id = series WHERE token = ?",
			 "b", process_token(&process->info));
	struct process info = process->info;
	struct series series = {0};

	if (!db_step(db, row))
		return false;
	if (db_allocated(db, (void *)db_text(row, 0)) &&
	    columns_read(db, row, 2, series_fields, &series) &&
	    columns_read(db, row, 2 + (int)series_fields.count, process_fields, &info)) {
		snprintf(process->boot_id, sizeof process->boot_id, "%s", db_text(row, 0));
		process->start_ticks = db_optional(row, 1);
		process->info = info;
		process->info.program = db_allocated(db, strdup(info.program));
		process->series = db_allocated(db, catalog_series(catalog, &series));
		process->committed_batch = info.batch;
		process->seen_ms = info.reported_ms;
	}
	sqlite3_reset(row);
	if (!db->error && !catalog_own_process(catalog, process))
		db_out_of_memory(db);
	return !db->error;
}

void items_list_unended(struct db *db, struct buf *tokens)
{
	sqlite3_stmt *row = db_query(
		db, "SELECT token FROM processes WHERE ended_ms IS NULL AND host_id IS NULL", "");

	while (db_step(db, row))
		if (sqlite3_column_bytes(row, 0) == WIRE_PROCESS_ID_SIZE &&
		    !buf_push(tokens, sqlite3_column_blob(row, 0), WIRE_PROCESS_ID_SIZE))
			db_out_of_memory(db);
}

bool items_have_import(struct db *db, struct slice digest, int64_t uid)
{
	return db_integer(db,
			  db_query(db, "SELECT 1 FROM imports WHERE digest = ? AND uid = ?", "bi",
				   digest, uid),
			  0);
}

int64_t items_stored_batch(struct db *db, struct slice token)
{
	return db_integer(db,
			  db_query(db, "SELECT batch FROM processes WHERE token = ?", "b", token),
			  UNKNOWN);
}
