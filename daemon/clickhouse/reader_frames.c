/* Reads contexts and locations, many at a time, since each query costs milliseconds. */
#include <assert.h>
#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

#include "daemon/clickhouse/ids.h"
#include "daemon/clickhouse/reader.h"

/* NULL for handle 0, which is what a failure leaves. */
static struct cluster_context *context_at(const struct reader *reader, int64_t handle)
{
	assert(handle >= 0 && (size_t)handle <= reader->cluster->contexts.count);
	return handle ? table_at(&reader->cluster->contexts, (size_t)handle - 1) : NULL;
}

int64_t cluster_see_context(struct reader *reader, int64_t id, int64_t uid)
{
	int64_t handle = cluster_handle(reader, &reader->cluster->contexts, id);

	if (handle)
		context_at(reader, handle)->id = (uint64_t)cluster_context((uint64_t)id, uid);
	return handle;
}

void cluster_context_id(struct reader *reader, int64_t handle, char id[CONTEXT_ID_SIZE])
{
	snprintf(id, CONTEXT_ID_SIZE, "%016" PRIx64, handle ? context_at(reader, handle)->id : 0);
}

size_t cluster_find_contexts(struct reader *reader, const char *prefix, char ids[][CONTEXT_ID_SIZE],
			     size_t most)
{
	size_t count = 0;

	SQL(reader, "SELECT DISTINCT hash FROM %s.contexts WHERE substring(hash, 1, %zu) = ",
	    reader->cluster->link.config->clickhouse_database, strlen(prefix));
	sql_put_text(&reader->cluster->sql, slice_of_text(prefix));
	SQL(reader, " ORDER BY hash LIMIT %zu", most);
	for (struct cursor in = cluster_ask(reader); count < most && cluster_has_row(reader, &in);
	     count++) {
		struct slice id = cursor_sized(&in);

		snprintf(ids[count], CONTEXT_ID_SIZE, "%.*s", (int)id.size, (const char *)id.data);
	}
	return count;
}

void cluster_context_handles(struct reader *reader, const char *id, struct buf *handles)
{
	SQL(reader, "SELECT DISTINCT id FROM %s.contexts WHERE hash = ",
	    reader->cluster->link.config->clickhouse_database);
	sql_put_text(&reader->cluster->sql, slice_of_text(id));
	for (struct cursor in = cluster_ask(reader); cluster_has_row(reader, &in);) {
		int64_t handle =
			cluster_handle(reader, &reader->cluster->contexts, row_integer(&in));

		if (!handle || !buf_push(handles, &handle, sizeof handle))
			reader_out_of_memory(reader);
	}
	if (handles->size)
		qsort(handles->data, BUF_COUNT(handles, int64_t), sizeof(int64_t), id_order);
}

static void want_context(struct reader *reader, struct buf *wanted, struct cluster_context *context)
{
	if (!context || context->is_read)
		return;
	context->is_read = true;
	if (!buf_push(wanted, &context->key, sizeof context->key))
		reader_out_of_memory(reader);
}

/*
 * Lists the contexts that the report will probably need next, so that one query reads them all.
 * Those are the others of the last scan's choice, or else those that were seen after this one.
 */
static void list_likely(struct reader *reader, struct cluster_context *needed, struct buf *wanted)
{
	struct cluster_reader *cluster = reader->cluster;
	const int64_t *chosen = BUF_ITEMS(&cluster->chosen, int64_t);
	size_t count = BUF_COUNT(&cluster->chosen, int64_t), at = 0,
	       start = table_index(&cluster->contexts, needed);

	want_context(reader, wanted, needed);
	while (at < count && chosen[at] != (int64_t)start + 1)
		at++;
	for (size_t i = 0; at < count && i < count && BUF_COUNT(wanted, int64_t) < IDS_PER_QUERY;
	     i++)
		want_context(reader, wanted, context_at(reader, chosen[i]));
	for (size_t i = 0; at == count && i < cluster->contexts.count &&
			   BUF_COUNT(wanted, int64_t) < IDS_PER_QUERY;
	     i++)
		want_context(reader, wanted,
			     table_at(&cluster->contexts, (start + i) % cluster->contexts.count));
}

static void read_contexts(struct reader *reader, struct cluster_context *needed)
{
	struct cluster_reader *cluster = reader->cluster;
	struct buf wanted = {0};

	list_likely(reader, needed, &wanted);
	SQL(reader, "SELECT id, cut, locations");
	cluster_from(reader, "contexts");
	SQL(reader, " WHERE ");
	cluster_put_ids(reader, "id", NULL, BUF_ITEMS(&wanted, int64_t),
			BUF_COUNT(&wanted, int64_t), sizeof(int64_t));
	for (struct cursor in = cluster_ask(reader); cluster_has_row(reader, &in);) {
		struct cluster_context *context =
			table_find(&cluster->contexts, &(int64_t){row_integer(&in)});
		bool cut = row_integer(&in);
		size_t first = BUF_COUNT(&cluster->stacks, int64_t);
		uint64_t depth = cursor_varint(&in);

		if (depth > WIRE_MAX_DEPTH)
			cursor_fail(&in);
		for (size_t i = 0; i < depth && !in.failed; i++) {
			int64_t id = row_integer(&in);

			buf_put(&cluster->stacks,
				&(int64_t){id ? cluster_handle(reader, &cluster->locations, id)
					      : 0},
				sizeof id);
		}
		if (cluster->stacks.failed)
			reader_out_of_memory(reader);
		else if (context && !in.failed)
			*context = (struct cluster_context){context->key, context->id, true,
							    cut,	  first,       depth};
	}
	buf_free(&wanted);
}

void cluster_read_context(struct reader *reader, int64_t handle, struct stored_context *stored)
{
	struct cluster_context *context = context_at(reader, handle);

	if (context && !context->is_read)
		read_contexts(reader, context);
	cluster_context_id(reader, handle, stored->id);
	stored->cut = context && context->cut;
	stored->depth = context ? context->depth : 0;
	if (stored->depth)
		memcpy(stored->locations,
		       BUF_ITEMS(&reader->cluster->stacks, int64_t) + context->first,
		       stored->depth * sizeof(int64_t));
}

static char *keep_text(struct reader *reader, struct cursor *in)
{
	char *text = cluster_text(reader, in), *kept = reader_keep_text(reader, text);

	free(text);
	return kept;
}

/*
 * The cluster has a JSON array of frames, each an array of its fields. The first may end in an
 * object with the function's start, which is returned. A column would break older collectors.
 */
static uint64_t add_frames(struct reader *reader, struct slice text)
{
	json_t *frames = reader_allocated(reader,
					  json_loadb((const char *)text.data, text.size, 0, NULL)),
	       *values;
	struct frame frame = {0};
	uint64_t start = 0;
	size_t index;

	json_array_foreach (frames, index, values) {
		json_t *last = json_array_get(values, json_array_size(values) - 1);

		start |= (uint64_t)json_integer_value(json_object_get(last, "function_start"));
		if (json_array_size(values) == 1)
			continue;
		for (size_t i = 0; i < frame_fields.count; i++) {
			const struct field *field = &frame_fields.all[i];
			json_t *value = json_array_get(values, i);

			if (field_is_text(field))
				*field_text(field, &frame) = json_string_value(value);
			else
				*field_number(field, &frame) = json_is_integer(value)
								       ? json_integer_value(value)
								       : UNKNOWN;
		}
		reader_add_frame(reader, frame);
	}
	json_decref(frames);
	return start;
}

static void add_location(struct reader *reader, struct cursor *in)
{
	struct cluster_reader *cluster = reader->cluster;
	int64_t handle = cluster_handle(reader, &cluster->locations, row_integer(in)), uid,
		module_handle;
	struct stored_location location = {.has_debug_info = row_integer(in) == QUALITY_DEBUG_INFO};
	struct stored_module module;
	struct slice frames;

	location.address = (uint64_t)row_integer(in);
	module.build_id = keep_text(reader, in);
	uid = row_integer(in);
	module.name = keep_text(reader, in);
	module.code_address = row_integer(in);
	module.is_system = row_integer(in);
	frames = cursor_sized(in);
	if (in->failed || reader_failed(reader))
		return;
	module_handle = cluster_handle(
		reader, &cluster->modules,
		cluster_id(module.build_id, strlen(module.build_id), (uint64_t)uid, false));
	if (!(location.module = reader_module(reader, module_handle)))
		location.module = reader_add_module(reader, module_handle, &module);
	location.function_start = add_frames(reader, frames);
	reader_add_location(reader, handle, location);
}

static void want_location(struct reader *reader, struct table *wanted, int64_t id)
{
	if (id && !reader_has_location(reader, id))
		reader_allocated(reader, table_insert(wanted, &id, NULL));
}

/* Each collector has its own row for a location, and the best comes first. */
void cluster_load_location(struct reader *reader, int64_t id)
{
	struct cluster_reader *cluster = reader->cluster;
	struct table wanted = TABLE_OF(struct cluster_id);

	want_location(reader, &wanted, id);
	while (wanted.count < IDS_PER_QUERY &&
	       cluster->stacks_named < BUF_COUNT(&cluster->stacks, int64_t))
		want_location(reader, &wanted,
			      BUF_ITEMS(&cluster->stacks, int64_t)[cluster->stacks_named++]);
	SQL(reader,
	    "SELECT id, quality, address, build_id, uid, module, code_address, is_system, frames");
	cluster_from(reader, "locations");
	SQL(reader, " WHERE ");
	cluster_put_ids(reader, "id", &cluster->locations, BUF_ITEMS(&wanted.entries, int64_t),
			wanted.count, sizeof(struct cluster_id));
	SQL(reader,
	    " ORDER BY quality DESC, position(frames, '{\"function_start') DESC, collector LIMIT 1 BY id");
	for (struct cursor in = cluster_ask(reader); cluster_has_row(reader, &in);)
		add_location(reader, &in);
	TABLE_FOREACH (struct cluster_id, missing, &wanted)
		if (!reader_has_location(reader, missing->key))
			reader_add_location(reader, missing->key, (struct stored_location){0});
	table_free(&wanted);
}
