/* Reads contexts and their frames from SQLite. */
#include <stdio.h>

#include "daemon/store/db/columns.h"
#include "daemon/store/read/reader_source.h"

#define STEPS_WORTH_A_SEEK 4

static char *keep_text(struct reader *reader, sqlite3_stmt *row, int column)
{
	if (sqlite3_column_type(row, column) == SQLITE_NULL)
		return NULL;
	return reader_keep_text(reader, reader_allocated(reader, (void *)db_text(row, column)));
}

size_t local_find_contexts(struct reader *reader, const char *prefix, char ids[][CONTEXT_ID_SIZE],
			   size_t most)
{
	sqlite3_stmt *row = db_query(
		&reader->db,
		"SELECT DISTINCT hash FROM contexts WHERE hash >= ?1 AND hash < ?1 || 'g' LIMIT ?2",
		"ti", prefix, (int64_t)most);
	size_t count = 0;

	while (db_step(&reader->db, row))
		snprintf(ids[count++], CONTEXT_ID_SIZE, "%s", db_text(row, 0));
	return count;
}

void local_context_handles(struct reader *reader, const char *id, struct buf *handles)
{
	struct db *db = &reader->db;

	db_integers(db, db_query(db, "SELECT id FROM contexts WHERE hash = ? ORDER BY id", "t", id),
		    handles);
}

static void advance(struct reader *reader, struct reader_cursor *cursor)
{
	if (db_step(&reader->db, cursor->row))
		cursor->id = sqlite3_column_int64(cursor->row, 0);
	else
		cursor->row = NULL;
}

/*
 * The first row with this id, or NULL. Ids are mostly asked for in the order that they were given
 * out, and a step costs less than a seek. `sql` selects the id first, of the rows from one on.
 */
static sqlite3_stmt *move_to(struct reader *reader, struct reader_cursor *cursor, const char *sql,
			     int64_t id)
{
	if (!cursor->row || id < cursor->id || id - cursor->id > STEPS_WORTH_A_SEEK) {
		cursor->row = db_query(&reader->db, sql, "i", id);
		advance(reader, cursor);
	}
	while (cursor->row && cursor->id < id)
		advance(reader, cursor);
	return cursor->id == id ? cursor->row : NULL;
}

/* Parses a JSON array of row ids. strtoll would take a tenth of a large report's time. */
static size_t read_stack(const char *text, int64_t locations[WIRE_MAX_DEPTH])
{
	size_t depth = 0;

	while (text && depth < WIRE_MAX_DEPTH && (*text == '[' || *text == ',') && text[1] != ']') {
		uint64_t id = 0;

		for (text++; *text >= '0' && *text <= '9'; text++)
			id = id * 10 + (uint64_t)(*text - '0');
		locations[depth++] = (int64_t)id;
	}
	return depth;
}

void local_context(struct reader *reader, int64_t handle, struct stored_context *context)
{
	sqlite3_stmt *row = move_to(
		reader, &reader->context_cursor,
		"SELECT id, hash, cut, stack FROM contexts WHERE id >= ? ORDER BY id", handle);
	const char *id = row ? reader_allocated(reader, (void *)db_text(row, 1)) : NULL;

	*stpncpy(context->id, id ? id : "", sizeof context->id - 1) = '\0';
	context->cut = id && sqlite3_column_int(row, 2);
	context->depth = id ? read_stack(db_text(row, 3), context->locations) : 0;
}

void local_context_id(struct reader *reader, int64_t handle, char id[CONTEXT_ID_SIZE])
{
	struct stored_context context;

	local_context(reader, handle, &context);
	memcpy(id, context.id, sizeof context.id);
}

static const struct stored_module *read_module(struct reader *reader, int64_t id)
{
	struct stored_module module;
	sqlite3_stmt *row;

	if (reader_module(reader, id))
		return reader_module(reader, id);
	row = db_query(
		&reader->db,
		"SELECT own.name, own.build_id, max(same.code_address), max(same.system) FROM modules own"
		" JOIN modules same USING (build_id) WHERE own.id = ? GROUP BY own.id",
		"i", id);
	if (!db_step(&reader->db, row))
		return NULL;
	module = (struct stored_module){keep_text(reader, row, 0), keep_text(reader, row, 1),
					db_optional(row, 2), sqlite3_column_int(row, 3)};
	sqlite3_reset(row);
	return reader_add_module(reader, id, &module);
}

void local_load_location(struct reader *reader, int64_t id)
{
	struct reader_cursor *cursor = &reader->location_cursor;
	struct stored_location location = {0};
	struct frame frame = {0};
	/* Without symbols, the join gives the one frame with nothing in it. */
	sqlite3_stmt *row = move_to(
		reader, cursor,
		"SELECT id, module, address, pending, quality, function_start, " FRAME_COLUMNS
		" FROM locations LEFT JOIN frames ON location = id WHERE id >= ? ORDER BY id, depth",
		id);

	if (!row)
		return;
	location.module = read_module(reader, sqlite3_column_int64(row, 1));
	location.address = (uint64_t)sqlite3_column_int64(row, 2);
	location.function_start = (uint64_t)sqlite3_column_int64(row, 5);
	location.has_debug_info = sqlite3_column_int(row, 4) == QUALITY_DEBUG_INFO;
	reader->saw_pending |= sqlite3_column_int(row, 3);
	reader->saw_no_debug_info |= !location.has_debug_info;
	for (; cursor->row && cursor->id == id; advance(reader, cursor))
		if (columns_read(&reader->db, row, 6, frame_fields, &frame))
			reader_add_frame(reader, frame);
	reader_add_location(reader, id, location);
}
