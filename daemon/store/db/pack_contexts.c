#include "daemon/store/db/pack_contexts.h"

#include <inttypes.h>

#include "daemon/store/db/pack_codec.h"

/* The arguments of pack_contexts(). */
enum {
	FIRST,
	LAST,
	COUNT,
	LAYOUT,
	DIGITS,
	ARGUMENTS
};

struct seen_context {
	int64_t key;
};

static struct slice bytes_of(sqlite3_value *value)
{
	const uint8_t *data = sqlite3_value_blob(value);

	return (struct slice){data, data ? (size_t)sqlite3_value_bytes(value) : 0};
}

static void add_pack(sqlite3_context *call, int count UNUSED, sqlite3_value **values)
{
	struct table *seen = sqlite3_aggregate_context(call, sizeof *seen);
	struct pack pack = {.count = (size_t)sqlite3_value_int64(values[COUNT]),
			    .last_context = sqlite3_value_int64(values[LAST]),
			    .bases[PACK_CONTEXT].integer = sqlite3_value_int64(values[FIRST]),
			    .layout = bytes_of(values[LAYOUT]),
			    .digits = bytes_of(values[DIGITS])};
	struct context_row rows[PACK_ROWS];
	ssize_t decoded;

	pack.columns = pack.layout.size / PACK_LAYOUT_PLACES == PACK_LEVEL_COLUMNS
			       ? PACK_LEVEL_COLUMNS
			       : PACK_WINDOW_COLUMNS;
	if (!seen) {
		sqlite3_result_error_nomem(call);
		return;
	}
	if (!seen->entry_size)
		*seen = TABLE_OF(struct seen_context);
	if ((decoded = pack_decode(&pack, 1U << PACK_CONTEXT, NULL, rows)) < 0)
		sqlite3_result_error_code(call, SQLITE_CORRUPT);
	for (ssize_t i = 0; i < decoded; i++)
		if (!table_insert(seen, &rows[i].context, NULL))
			sqlite3_result_error_nomem(call);
}

static void give_list(sqlite3_context *call)
{
	struct table *seen = sqlite3_aggregate_context(call, 0);
	const char *separator = "";
	struct buf list = {0};

	if (!seen)
		return;
	buf_put_byte(&list, '[');
	TABLE_FOREACH (struct seen_context, context, seen) {
		buf_printf(&list, "%s%" PRId64, separator, context->key);
		separator = ",";
	}
	buf_put_byte(&list, ']');
	if (list.failed)
		sqlite3_result_error_nomem(call);
	else
		sqlite3_result_text64(call, (const char *)list.data, list.size, SQLITE_TRANSIENT,
				      SQLITE_UTF8);
	buf_free(&list);
	table_free(seen);
}

void pack_contexts_register(struct db *db)
{
	if (sqlite3_create_function(db->handle, "pack_contexts", ARGUMENTS,
				    SQLITE_UTF8 | SQLITE_DIRECTONLY, NULL, NULL, add_pack,
				    give_list) != SQLITE_OK)
		db_out_of_memory(db);
}
