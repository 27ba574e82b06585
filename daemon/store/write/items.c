#include "daemon/store/write/items.h"

#include <stdio.h>

#include "daemon/store/db/columns.h"
#include "daemon/store/db/contexts.h"
#include "daemon/store/write/symbols.h"
#include "proto/base/text.h"

/* A module without a path is named by the start of its build id. */
#define SHORT_ID_BYTES 6
#define SERIES_COLUMNS \
	"service, host, uid, build_id, labels, sample_bytes, fields, histograms, imported"
#define SERIES_MARKS "?, ?, ?, ?, ?, ?, ?, ?, ?, ?"

static int64_t remember(struct item_writer *writer, struct item *item, int64_t row)
{
	item->row = row;
	item->epoch = writer->epoch;
	return row;
}

static sqlite3_stmt *series_query(struct db *db, const char *sql, const struct series_name *name)
{
	return db_query(db, sql, "ttittiiiii", name->service, name->host, name->uid, name->build_id,
			name->labels, name->sample_bytes, name->fields, (int64_t)name->histograms,
			(int64_t)name->imported, (int64_t)name->kind);
}

int64_t items_find_series(struct db *db, const struct series_name *name)
{
	static const char find[] =
		"SELECT id FROM series WHERE (" SERIES_COLUMNS ", kind) = (" SERIES_MARKS ")";

	return db_integer(db, series_query(db, find, name), 0);
}

int64_t items_count_series(struct db *db, int64_t uid)
{
	return db_integer(db, db_query(db, "SELECT series FROM quotas WHERE uid = ?", "i", uid), 0);
}

int64_t items_make_series(struct db *db, const struct series_name *name)
{
	static const char insert[] =
		"INSERT INTO series (" SERIES_COLUMNS ", kind) VALUES (" SERIES_MARKS ")";
	int64_t row = items_find_series(db, name);

	if (row)
		return row;
	db_step(db, series_query(db, insert, name));
	return sqlite3_last_insert_rowid(db->handle);
}

int64_t items_series_row(struct item_writer *writer, struct series *series)
{
	if (series->item.epoch == writer->epoch)
		return series->item.row;
	return remember(writer, &series->item, items_make_series(writer->db, &series->name));
}

static int64_t module_row(struct item_writer *writer, struct module *module)
{
	char build_id[BUILD_ID_TEXT_SIZE], short_id[2 * SHORT_ID_BYTES + 1];
	struct module_info info = {module->uid, module->code_address, build_id,
				   short_id,	module->path,	      false};

	if (module->item.epoch == writer->epoch)
		return module->item.row;
	text_hex(build_id, module->build_id.bytes, module->build_id.size);
	text_hex(short_id, module->build_id.bytes, MIN(module->build_id.size, SHORT_ID_BYTES));
	if (module->path[0])
		info.name = text_basename(module->path);
	return remember(writer, &module->item, symbols_module_row(writer->db, &info));
}

static int64_t insert_context(struct item_writer *writer, const struct stack *stack)
{
	int64_t locations[WIRE_MAX_DEPTH];

	for (size_t i = 0; i < stack->depth; i++) {
		const struct stack_frame *frame = &stack->frames[i];

		locations[i] = !frame->module
				       ? 0
				       : symbols_location_row(
						 writer->db, module_row(writer, frame->module),
						 frame->address, &writer->added_locations);
	}
	return contexts_insert(writer->db, stack->uid, stack->context_id, stack->cut, locations,
			       stack->depth);
}

/* If there is none, it notes the shortage for the writer. */
static bool has_room_for_context(struct item_writer *writer, struct series *series, int64_t uid)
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

int64_t items_context_row(struct item_writer *writer, struct series *series, struct stack *stack)
{
	bool has_no_frames = !stack->depth && stack->cut;
	int64_t row;

	if (stack->item.epoch == writer->epoch)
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

static struct slice token_of(const struct process *process)
{
	return (struct slice){process->token, sizeof process->token};
}

int64_t items_write_process(struct item_writer *writer, struct process *process,
			    const struct process_status *status)
{
	static const char upsert[] =
		"INSERT INTO processes (token, series, program, pid, boot_id, start_ticks,"
		" started_ms, reported_ms, ended_ms, state, exit_status, batch, dropped, gaps)"
		" VALUES (?, ?, ?, ?, ?, ?, ?, ?8, ?9, ?10, ?11, ?12, ?13, ?14) ON CONFLICT (token)"
		" DO UPDATE SET (reported_ms, ended_ms, state, exit_status, batch, dropped, gaps)"
		" = (?8, ?9, ?10, ?11, ?12, ?13, ?14) RETURNING id";
	int64_t series = items_series_row(writer, process->series);
	sqlite3_stmt *statement = db_query(
		writer->db, upsert, "bitutuiiutuiii", token_of(process), series, process->program,
		process->pid, process->boot_id, process->start_ticks, process->started_ms,
		status->reported_ms, status->ended_ms, process_state_names[status->state],
		status->exit_status, status->batch, status->dropped, status->gaps);

	return remember(writer, &process->item, db_integer(writer->db, statement, 0));
}

void items_write_stats(struct db *db, int64_t process, const struct stats *stats)
{
	sqlite3_stmt *statement = db_query(db,
					   "REPLACE INTO allocator_stats (process, " STATS_COLUMNS
					   ") VALUES (?, " STATS_MARKS ")",
					   "i", process);

	columns_bind_stats(db, statement, 2, stats);
	db_step(db, statement);
}

static struct series *load_series(struct db *db, struct catalog *catalog, sqlite3_stmt *row)
{
	struct series_name name = {
		.service = db_text(row, 0),
		.host = db_text(row, 1),
		.uid = sqlite3_column_int64(row, 2),
		.build_id = db_text(row, 3),
		.labels = db_text(row, 4),
		.sample_bytes = sqlite3_column_int64(row, 5),
		.fields = sqlite3_column_int64(row, 6),
		.histograms = sqlite3_column_int(row, 7),
		.imported = sqlite3_column_int(row, 8),
	};
	bool whole = name.service && name.host && name.build_id && name.labels;

	return db_allocated(db, whole ? catalog_series(catalog, &name) : NULL);
}

bool items_load_process(struct db *db, struct catalog *catalog, struct process *process)
{
	sqlite3_stmt *row =
		db_query(db,
			 "SELECT " SERIES_COLUMNS
			 ", program, pid, boot_id, start_ticks, started_ms, state, reported_ms,"
			 " ended_ms, exit_status, batch, dropped, gaps"
			 " FROM processes JOIN series ON series.id = series WHERE token = ?",
			 "b", token_of(process));

	if (!db_step(db, row))
		return false;
	process->series = load_series(db, catalog, row);
	process->program = db_copy_text(db, row, 9);
	process->pid = db_optional(row, 10);
	snprintf(process->boot_id, sizeof process->boot_id, "%s",
		 db_allocated(db, (void *)db_text(row, 11)) ? db_text(row, 11) : "");
	process->start_ticks = db_optional(row, 12);
	process->started_ms = db_optional(row, 13);
	process->status = (struct process_status){
		process_state_named(db_allocated(db, (void *)db_text(row, 14))),
		db_optional(row, 15),
		db_optional(row, 16),
		db_optional(row, 17),
		db_optional(row, 18),
		db_optional(row, 19),
		db_optional(row, 20)};
	process->committed_batch = process->status.batch;
	process->seen_ms = process->status.reported_ms;
	sqlite3_reset(row);
	if (!db->error && !catalog_own_process(catalog, process))
		db_out_of_memory(db);
	return !db->error;
}

bool items_have_import(struct db *db, struct slice digest, int64_t uid)
{
	return db_integer(db,
			  db_query(db, "SELECT 1 FROM imports WHERE digest = ? AND uid = ?", "bi",
				   digest, uid),
			  0);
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
