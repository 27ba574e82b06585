/* Reads contexts and their frames. Locations and modules are read once for each query. */
#include <stdio.h>
#include <stdlib.h>

#include "daemon/store/columns.h"
#include "daemon/store/reader.h"
#include "daemon/symbols/answer.h"

struct cached {
	int64_t key;
	void *value;
};

static struct stored_frame no_frame = {
	.line = UNKNOWN, .column = UNKNOWN, .declaration_line = UNKNOWN};
static const struct stored_location nowhere = {.count = 1, .frames = &no_frame};

void reader_init_frames(struct reader *reader)
{
	reader->locations = reader->modules = TABLE_OF(struct cached);
}

static void free_frame(struct stored_frame *frame)
{
	free(frame->function);
	free(frame->linkage_name);
	free(frame->file);
}

void reader_free_frames(struct reader *reader)
{
	TABLE_FOREACH (struct cached, cached, &reader->locations) {
		struct stored_location *location = cached->value;

		if (location->frames != &no_frame) {
			for (size_t i = 0; i < location->count; i++)
				free_frame(&location->frames[i]);
			free(location->frames);
		}
		free(location);
	}
	TABLE_FOREACH (struct cached, cached, &reader->modules) {
		struct stored_module *module = cached->value;

		free(module->name);
		free(module->build_id);
		free(module);
	}
	table_free(&reader->locations);
	table_free(&reader->modules);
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

void reader_context(struct reader *reader, int64_t handle, struct stored_context *context)
{
	sqlite3_stmt *row = db_query(
		&reader->db, "SELECT hash, cut, stack FROM contexts WHERE id = ?", "i", handle);

	context->id[0] = '\0';
	context->cut = false;
	context->depth = 0;
	if (!db_step(&reader->db, row))
		return;
	snprintf(context->id, sizeof context->id, "%s", db_text(row, 0));
	context->cut = sqlite3_column_int(row, 1);
	context->depth = columns_list(db_text(row, 2), context->locations, WIRE_MAX_DEPTH);
	sqlite3_reset(row);
}

/* Adds a zeroed value to a cache. NULL without memory. */
static void *add_cached(struct db *db, struct table *cache, int64_t key, size_t size)
{
	void *value = calloc(1, size);
	struct cached *cached = db_allocated(db, value ? table_insert(cache, &key, NULL) : NULL);

	if (!cached) {
		free(value);
		return NULL;
	}
	return cached->value = value;
}

static const struct stored_module *read_module(struct reader *reader, int64_t id)
{
	struct cached *cached = table_find(&reader->modules, &id);
	struct db *db = &reader->db;
	struct stored_module *module;
	sqlite3_stmt *row;

	if (cached)
		return cached->value;
	row = db_query(db, "SELECT name, build_id FROM modules WHERE id = ?", "i", id);
	if (!db_step(db, row) || !(module = add_cached(db, &reader->modules, id, sizeof *module)))
		return NULL;
	*module = (struct stored_module){db_copy_text(db, row, 0), db_copy_text(db, row, 1)};
	sqlite3_reset(row);
	return db->error ? NULL : module;
}

static void read_frames(struct db *db, int64_t id, struct stored_location *location)
{
	sqlite3_stmt *row = db_query(
		db,
		"SELECT function, linkage_name, file, line, \"column\", declaration_line, inlined"
		" FROM frames WHERE location = ? ORDER BY depth",
		"i", id);
	struct buf frames = {0};

	while (db_step(db, row)) {
		struct stored_frame frame = {db_copy_text(db, row, 0),	db_copy_text(db, row, 1),
					     db_copy_text(db, row, 2),	db_optional(row, 3),
					     db_optional(row, 4),	db_optional(row, 5),
					     sqlite3_column_int(row, 6)};

		if (!buf_push(&frames, &frame, sizeof frame)) {
			db_allocated(db, NULL);
			free_frame(&frame);
		}
	}
	if (frames.size) {
		location->frames = BUF_ITEMS(&frames, struct stored_frame);
		location->count = BUF_COUNT(&frames, struct stored_frame);
	}
}

const struct stored_location *reader_location(struct reader *reader, int64_t id)
{
	struct cached *cached = table_find(&reader->locations, &id);
	struct stored_location *location;
	struct db *db = &reader->db;
	sqlite3_stmt *row;

	if (cached)
		return db->error ? &nowhere : cached->value;
	row = db_query(db, "SELECT module, address, pending, quality FROM locations WHERE id = ?",
		       "i", id);
	if (!db_step(db, row) ||
	    !(location = add_cached(db, &reader->locations, id, sizeof *location)))
		return &nowhere;
	*location = nowhere;
	location->module = read_module(reader, sqlite3_column_int64(row, 0));
	location->address = (uint64_t)sqlite3_column_int64(row, 1);
	location->has_debug_info = sqlite3_column_int(row, 3) == QUALITY_DEBUG_INFO;
	reader->saw_pending |= sqlite3_column_int(row, 2);
	reader->saw_no_debug_info |= !location->has_debug_info;
	sqlite3_reset(row);
	read_frames(db, id, location);
	return location;
}
