/* Reads contexts and their frames. Locations and modules are read once for each query. */
#include <stdio.h>
#include <stdlib.h>

#include "daemon/store/reader.h"
#include "daemon/symbols/answer.h"

#define STEPS_WORTH_A_SEEK 4
#define CHUNK_WORDS ((size_t)8000)

/* All that a query reads is freed together. */
struct reader_chunk {
	struct reader_chunk *previous;
	size_t left;
	uint64_t words[];
};

static struct stored_frame no_frame = {
	.line = UNKNOWN, .column = UNKNOWN, .declaration_line = UNKNOWN};
static const struct stored_location nowhere = {.count = 1, .frames = &no_frame};

void reader_free_frames(struct reader *reader)
{
	while (reader->chunk) {
		struct reader_chunk *previous = reader->chunk->previous;

		free(reader->chunk);
		reader->chunk = previous;
	}
	id_map_free(&reader->locations);
	id_map_free(&reader->modules);
	buf_free(&reader->frames);
	reader->context_cursor = reader->location_cursor = (struct reader_cursor){0};
}

/* A copy that lasts until reader_end. NULL without memory. */
static void *keep(struct reader *reader, const void *bytes, size_t size)
{
	size_t words = howmany(size, sizeof(uint64_t));
	struct reader_chunk *chunk = reader->chunk;

	if (!chunk || chunk->left < words) {
		size_t room = MAX(words, CHUNK_WORDS);

		if (!(chunk = reader_allocated(reader,
					       malloc(sizeof *chunk + room * sizeof(uint64_t)))))
			return NULL;
		*chunk = (struct reader_chunk){reader->chunk, room};
		reader->chunk = chunk;
	}
	chunk->left -= words;
	return memcpy(chunk->words + chunk->left, bytes, size);
}

static char *keep_text(struct reader *reader, sqlite3_stmt *row, int column)
{
	const char *text;

	if (sqlite3_column_type(row, column) == SQLITE_NULL ||
	    !(text = reader_allocated(reader, (void *)db_text(row, column))))
		return NULL;
	return keep(reader, text, strlen(text) + 1);
}

size_t reader_find_contexts(struct reader *reader, const char *prefix, char ids[][CONTEXT_ID_SIZE],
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

void reader_context_handles(struct reader *reader, const char *id, struct buf *handles)
{
	struct db *db = &reader->db;
	sqlite3_stmt *row =
		db_query(db, "SELECT id FROM contexts WHERE hash = ? ORDER BY id", "t", id);

	while (db_step(db, row))
		if (!buf_push(handles, &(int64_t){sqlite3_column_int64(row, 0)}, sizeof(int64_t)))
			db_allocated(db, NULL);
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

/* A JSON array of row ids. Large reports spend a tenth of their time here with strtoll. */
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

void reader_context(struct reader *reader, int64_t handle, struct stored_context *context)
{
	sqlite3_stmt *row = move_to(
		reader, &reader->context_cursor,
		"SELECT id, hash, cut, stack FROM contexts WHERE id >= ? ORDER BY id", handle);
	const char *id = row ? reader_allocated(reader, (void *)db_text(row, 1)) : NULL;

	*stpncpy(context->id, id ? id : "", sizeof context->id - 1) = '\0';
	context->cut = id && sqlite3_column_int(row, 2);
	context->depth = id ? read_stack(db_text(row, 3), context->locations) : 0;
}

/* Keeps a value under a key. NULL after any failure. */
static void *add_cached(struct reader *reader, struct id_map *cache, int64_t key, const void *value,
			size_t size)
{
	void *kept = reader_failed(reader) ? NULL : keep(reader, value, size);

	return kept && id_map_set(cache, key, (uintptr_t)kept) ? kept
							       : reader_allocated(reader, NULL);
}

static const struct stored_module *read_module(struct reader *reader, int64_t id)
{
	const struct stored_module *cached = (void *)(uintptr_t)id_map_get(&reader->modules, id);
	struct stored_module module;
	sqlite3_stmt *row;

	if (cached)
		return cached;
	row = db_query(&reader->db, "SELECT name, build_id FROM modules WHERE id = ?", "i", id);
	if (!db_step(&reader->db, row))
		return NULL;
	module = (struct stored_module){keep_text(reader, row, 0), keep_text(reader, row, 1)};
	sqlite3_reset(row);
	return add_cached(reader, &reader->modules, id, &module, sizeof module);
}

static void read_frames(struct reader *reader, int64_t id, struct stored_location *location)
{
	struct reader_cursor *cursor = &reader->location_cursor;
	struct buf *frames = &reader->frames;

	buf_truncate(frames, 0);
	for (sqlite3_stmt *row = cursor->row; cursor->row && cursor->id == id;
	     advance(reader, cursor)) {
		struct stored_frame frame = {keep_text(reader, row, 4),	 keep_text(reader, row, 5),
					     keep_text(reader, row, 6),	 db_optional(row, 7),
					     db_optional(row, 8),	 db_optional(row, 9),
					     sqlite3_column_int(row, 10)};

		buf_put(frames, &frame, sizeof frame);
	}
	location->count = BUF_COUNT(frames, struct stored_frame);
	location->frames = frames->failed ? reader_allocated(reader, NULL)
					  : keep(reader, frames->data, frames->size);
}

const struct stored_location *reader_location(struct reader *reader, int64_t id)
{
	const struct stored_location *kept = (void *)(uintptr_t)id_map_get(&reader->locations, id);
	struct stored_location location;
	sqlite3_stmt *row;

	if (kept)
		return kept;
	/* Without symbols, the join gives the one frame with nothing in it. */
	row = move_to(reader, &reader->location_cursor,
		      "SELECT id, module, address, pending, function, linkage_name, file, line,"
		      " \"column\", declaration_line, inlined, quality FROM locations"
		      " LEFT JOIN frames ON location = id WHERE id >= ? ORDER BY id, depth",
		      id);
	if (!row)
		return &nowhere;
	location.module = read_module(reader, sqlite3_column_int64(row, 1));
	location.address = (uint64_t)sqlite3_column_int64(row, 2);
	location.has_debug_info = sqlite3_column_int(row, 11) == QUALITY_DEBUG_INFO;
	reader->saw_pending |= sqlite3_column_int(row, 3);
	reader->saw_no_debug_info |= !location.has_debug_info;
	read_frames(reader, id, &location);
	kept = add_cached(reader, &reader->locations, id, &location, sizeof location);
	return kept ? kept : &nowhere;
}
