#include "daemon/store/read/outgoing.h"

#include <assert.h>
#include <stdlib.h>

#include "daemon/store/db/columns.h"
#include "daemon/store/db/outbox_entry.h"
#include "proto/base/clock.h"
#include "proto/fleet/definitions.h"

#define BATCH_WEIGHT 12288
#define MAX_ENTRIES 20000
#define PART_BYTES ((size_t)1 << 20)

/* A module or a location that this part has defined. Its index in the table is that on the wire. */
struct indexed_row {
	int64_t key;
};

struct part {
	struct db *db;
	struct buf *out;
	struct table modules, locations;
};

static bool take_entry(struct outgoing *outgoing, struct db *db, sqlite3_stmt *row)
{
	struct slice content = {db_allocated(db, (void *)sqlite3_column_blob(row, 5)),
				(size_t)sqlite3_column_bytes(row, 5)};
	struct batch_header *header = &outgoing->header;

	if (db->error || delta_decode(&outgoing->delta, content)) {
		if (outgoing->delta.failed)
			db_out_of_memory(db);
		outgoing->damaged = db_optional(row, 0);
		return false;
	}
	header->last = db_optional(row, 0);
	header->last_ms = db_optional(row, 2);
	header->digest = db_optional(row, 3);
	header->has_snapshot |= db_optional(row, 4) == SNAPSHOT_END;
	return true;
}

/*
 * A snapshot is never merged with other entries. It voids the live rows before it, and a collector
 * of the first release dates that by the process's last report in the batch.
 */
static void read_entries(struct outgoing *outgoing, struct db *db)
{
	sqlite3_stmt *row = db_query(
		db,
		"SELECT number, epoch, time_ms, digest, snapshot, content FROM outbox ORDER BY number",
		"");
	struct batch_header *header = &outgoing->header;
	bool was_snapshot = false;

	for (size_t count = 0; db_step(db, row); count++) {
		bool is_snapshot = db_optional(row, 4) != SNAPSHOT_NONE;

		if (!count) {
			header->first = db_optional(row, 0);
			header->incarnation = db_optional(row, 1);
			header->first_ms = db_optional(row, 2);
		} else if (db_optional(row, 0) != header->last + 1 ||
			   db_optional(row, 1) != header->incarnation ||
			   is_snapshot != was_snapshot || outgoing->delta.weight >= BATCH_WEIGHT ||
			   count == MAX_ENTRIES) {
			header->behind_ms = MAX(wall_ms() - db_optional(row, 2), 0);
			return;
		}
		if (!take_entry(outgoing, db, row))
			return;
		was_snapshot = is_snapshot;
	}
}

/* Returns the statement, standing on the context's row: its hash, uid, cut and stack. */
static sqlite3_stmt *read_context(struct db *db, int64_t id, struct context_name *name)
{
	sqlite3_stmt *row =
		db_query(db, "SELECT hash, uid, cut, stack FROM contexts WHERE id = ?", "i", id);

	if (!db_step(db, row) || !db_allocated(db, (void *)db_text(row, 0))) {
		db_fail(db, SQLITE_NOTFOUND, "a context that the outbox uses has gone");
		return NULL;
	}
	*name = (struct context_name){strtoull(db_text(row, 0), NULL, 16), db_optional(row, 1)};
	return row;
}

static void want_context(struct outgoing *outgoing, struct db *db, int64_t id)
{
	bool added = false;
	struct outgoing_context *context =
		db_allocated(db, table_insert(&outgoing->contexts, &id, &added));

	if (context && added && !outgoing->damaged)
		read_context(db, context->key, &context->name);
}

bool outgoing_read(struct outgoing *outgoing, struct db *db, int64_t running_incarnation)
{
	struct batch_header *header = &outgoing->header;
	sqlite3_stmt *origin;

	*outgoing = (struct outgoing){.delta = delta_new(),
				      .contexts = TABLE_OF(struct outgoing_context)};
	header->incarnation = header->running_incarnation = running_incarnation;
	header->first_ms = header->last_ms = wall_ms();
	db_begin(db);
	origin = db_query(db, "SELECT id, number, dropped_records FROM origin", "");
	while (db_step(db, origin)) {
		header->origin = db_optional(origin, 0);
		header->last = outgoing->newest = db_optional(origin, 1);
		header->dropped_records = db_optional(origin, 2);
	}
	header->first = header->last + 1;
	read_entries(outgoing, db);
	TABLE_FOREACH (struct delta_row, row, &outgoing->delta.rows)
		want_context(outgoing, db, row->key.context);
	TABLE_FOREACH (struct delta_peak, peak, &outgoing->delta.peaks)
		if (peak->key.context)
			want_context(outgoing, db, peak->key.context);
	return db_end(db);
}

void outgoing_free(struct outgoing *outgoing)
{
	delta_free(&outgoing->delta);
	table_free(&outgoing->contexts);
}

static size_t define_module(struct part *part, int64_t id)
{
	bool added = false;
	struct indexed_row *known =
		db_allocated(part->db, table_insert(&part->modules, &id, &added));
	sqlite3_stmt *row =
		!added ? NULL
		       : db_query(
				 part->db,
				 "SELECT uid, code_address, build_id, name, path, system FROM modules WHERE id = ?",
				 "i", id);

	while (row && db_step(part->db, row))
		definitions_put_module(
			part->out, &(struct module_info){db_optional(row, 0), db_optional(row, 1),
							 db_text(row, 2), db_text(row, 3),
							 db_text(row, 4), db_optional(row, 5)});
	return known ? table_index(&part->modules, known) : 0;
}

static void put_location(struct part *part, int64_t id, struct defined_location *location)
{
	struct symbols *symbols = &location->symbols;
	char *texts[MAX_INLINE_DEPTH] = {0};
	struct db *db = part->db;
	sqlite3_stmt *row = db_query(db,
				     "SELECT " FRAME_COLUMNS
				     " FROM frames WHERE location = ? ORDER BY depth LIMIT ?",
				     "ii", id, (int64_t)MAX_INLINE_DEPTH);

	for (symbols->count = 0; db_step(db, row); symbols->count++) {
		columns_read(db, row, 0, frame_fields, &symbols->frames[symbols->count]);
		texts[symbols->count] = db_allocated(
			db, fields_copy_texts(frame_fields, &symbols->frames[symbols->count]));
	}
	if (!db->error)
		definitions_put_location(part->out, location);
	for (size_t i = 0; i < symbols->count; i++)
		free(texts[i]);
}

/* Returns the location's index plus 1; or 0 if it is in no module, or no longer stored. */
static size_t define_location(struct part *part, int64_t id)
{
	struct indexed_row *known = table_find(&part->locations, &id);
	struct defined_location location;
	sqlite3_stmt *row;

	if (known)
		return table_index(&part->locations, known) + 1;
	row = db_query(
		part->db,
		"SELECT module, address, quality, function_start FROM locations WHERE id = ?", "i",
		id);
	if (!db_step(part->db, row) ||
	    !db_allocated(part->db, table_insert(&part->locations, &id, NULL)))
		return 0;
	location.module = define_module(part, db_optional(row, 0));
	location.address = (uint64_t)sqlite3_column_int64(row, 1);
	location.symbols.quality = db_optional(row, 2);
	location.function_start = (uint64_t)sqlite3_column_int64(row, 3);
	location.symbols.count = 0;
	/* One stack of huge names must not make a part too large to send. */
	if (part->out->size < 4 * PART_BYTES) {
		put_location(part, id, &location);
	} else {
		location.symbols.quality = QUALITY_NONE;
		definitions_put_location(part->out, &location);
	}
	return part->locations.count;
}

static void define_context(struct part *part, const struct outgoing_context *wanted)
{
	int64_t locations[WIRE_MAX_DEPTH];
	struct defined_context context;
	struct context_name name;
	sqlite3_stmt *row = read_context(part->db, wanted->key, &name);

	if (!row || memcmp(&name, &wanted->name, sizeof name) != 0) {
		db_fail(part->db, SQLITE_NOTFOUND,
			"the outbox dropped the entries while they were being sent");
		return;
	}
	context = (struct defined_context){name.id, name.uid, db_optional(row, 2), 0, {0}};
	context.depth = columns_list(db_allocated(part->db, (void *)db_text(row, 3)), locations,
				     WIRE_MAX_DEPTH);
	for (size_t i = 0; i < context.depth; i++)
		context.locations[i] = define_location(part, locations[i]);
	definitions_put_context(part->out, &context);
}

bool outgoing_define(struct outgoing *outgoing, struct db *db, struct defining *defining,
		     struct buf *out)
{
	struct part part = {db, out, TABLE_OF(struct indexed_row), TABLE_OF(struct indexed_row)};
	const struct buf *locations = &outgoing->delta.locations;

	buf_truncate(&defining->contexts, 0);
	db_begin(db);
	while (out->size < PART_BYTES && defining->next_location < BUF_COUNT(locations, int64_t))
		define_location(&part, BUF_ITEMS(locations, int64_t)[defining->next_location++]);
	for (; out->size < PART_BYTES && defining->next_context < outgoing->contexts.count;
	     defining->next_context++) {
		const struct outgoing_context *context =
			table_at(&outgoing->contexts, defining->next_context);

		if (context->number)
			continue;
		define_context(&part, context);
		buf_put(&defining->contexts, &defining->next_context, sizeof(size_t));
	}
	if (out->failed || defining->contexts.failed)
		db_out_of_memory(db);
	table_free(&part.modules);
	table_free(&part.locations);
	return db_end(db);
}

/* Replaces a context's row by its number at the collector. Returns its part of the check. */
static uint64_t renumber(const struct outgoing *outgoing, int64_t *id)
{
	const struct outgoing_context *context = table_find(&outgoing->contexts, id);

	assert(context && context->number > 0);
	*id = context->number;
	return batch_context_check(context->number, context->name.id, context->name.uid);
}

void outgoing_encode(struct outgoing *outgoing, struct buf *out)
{
	TABLE_FOREACH (struct delta_row, row, &outgoing->delta.rows)
		outgoing->header.context_checks[row->key.memory] +=
			renumber(outgoing, &row->key.context);
	TABLE_FOREACH (struct delta_peak, peak, &outgoing->delta.peaks)
		if (peak->key.context)
			outgoing->header.peak_check += renumber(outgoing, &peak->key.context);
	buf_free(&outgoing->delta.locations);
	batch_encode(out, &outgoing->header, &outgoing->delta);
}
