#include <stdlib.h>

#include "daemon/store/db/pack_rows.h"

#define FROM_KEY(table, owner)                                               \
	" FROM " table " WHERE " owner                                       \
	" = ?1 AND resolution = ?2 AND (start_ms, last_context) >= (?3, ?4)" \
	" AND start_ms < ?5 ORDER BY start_ms, last_context"

struct found_pack {
	struct pack_window window;
	enum memory_kind memory;
	struct unpacked unpacked;
};

static struct slice bytes_at(sqlite3_stmt *row, int column)
{
	const uint8_t *data = sqlite3_column_blob(row, column);

	return (struct slice){data, data ? (size_t)sqlite3_column_bytes(row, column) : 0};
}

struct pack pack_rows_selected(enum pack_table table, sqlite3_stmt *row, uint32_t columns)
{
	struct pack pack = {pack_columns_of(table), (size_t)sqlite3_column_int64(row, AT_COUNT),
			    sqlite3_column_int64(row, AT_LAST), .layout = bytes_at(row, AT_LAYOUT),
			    .digits = bytes_at(row, AT_DIGITS)};

	for (int i = 0; i < pack.columns; i++)
		if (pack_column_is_real(i))
			pack.bases[i].real = sqlite3_column_double(row, AT_BASES + i);
		else if (i == PACK_CONTEXT || columns >> i & 1)
			pack.bases[i].integer = db_optional(row, AT_BASES + i);
	return pack;
}

void pack_rows_read(struct db *db, enum pack_table table, sqlite3_stmt *row, uint32_t columns,
		    const struct buf *contexts, struct unpacked *out)
{
	struct pack pack = pack_rows_selected(table, row, columns);
	struct mib *first = &out->rows->mib;
	ssize_t count;

	if ((count = pack_decode(&pack, columns, contexts, out->rows)) < 0)
		db_fail(db, SQLITE_CORRUPT, "a pack of rows is damaged");
	else if (count && table == PACKS_OF_WINDOWS && columns == PACK_ALL &&
		 !mib_is_empty(first) && sqlite3_column_type(row, AT_HISTOGRAM) != SQLITE_NULL) {
		first->histogram = out->histogram;
		first->buckets = columns_list(db_allocated(db, (void *)db_text(row, AT_HISTOGRAM)),
					      out->histogram, MIB_MAX_BUCKETS);
	}
	out->count = db->error ? 0 : (size_t)count;
}

/* Selects the packs from the one on that would have this context. */
static sqlite3_stmt *seek(struct db *db, const struct pack_scan *scan, int64_t start_ms,
			  int64_t context)
{
	static const char *const sql[] = SELECT_PACKS(FROM_KEY);

	return db_query(db, sql[scan->table], "iiiii", scan->owner, scan->piece.resolution,
			start_ms, context, scan->piece.to_ms);
}

void packs_read(struct db *db, const struct pack_scan *scan, pack_visitor *visit, void *argument)
{
	struct unpacked pack;
	sqlite3_stmt *row;

	if (scan->table == PACKS_OF_WINDOWS && !MEMORY_IS_IN(db->memory, KINDS_WITH_WINDOWS))
		return;
	row = seek(db, scan, scan->piece.from_ms, 0);
	while (db_step(db, row)) {
		int64_t start_ms = sqlite3_column_int64(row, AT_START),
			last = sqlite3_column_int64(row, AT_LAST);
		int64_t wanted =
			packs_next_wanted(scan->contexts, sqlite3_column_int64(row, AT_BASES));

		if (!scan->contexts || (wanted != UNKNOWN && wanted <= last)) {
			pack_rows_read(db, scan->table, row, scan->columns, scan->contexts, &pack);
			visit(argument, start_ms, pack.rows, pack.count);
		}
		if (!scan->contexts)
			continue;
		wanted = packs_next_wanted(scan->contexts, saturating_add(last, 1));
		row = wanted > last ? seek(db, scan, start_ms, wanted)
				    : seek(db, scan, start_ms + 1, 0);
	}
}

static int by_context(const void *context, const void *row)
{
	return ORDER(*(const int64_t *)context, ((const struct context_row *)row)->context);
}

static bool covers(const struct db *db, const struct pack_window *window, int64_t context)
{
	const struct found_pack *found = db->found_pack;
	const struct unpacked *pack = &found->unpacked;

	return pack->count && found->memory == db->memory && found->window.table == window->table &&
	       found->window.owner == window->owner &&
	       found->window.resolution == window->resolution &&
	       found->window.start_ms == window->start_ms && context >= pack->rows->context &&
	       context <= pack->rows[pack->count - 1].context;
}

const struct context_row *packs_find(struct db *db, const struct pack_window *window,
				     int64_t context)
{
	struct pack_scan scan = {
		window->table, window->owner,
		.piece = {window->resolution, window->start_ms, window->start_ms + 1}};
	struct unpacked *pack;
	sqlite3_stmt *row;

	if (!db->found_pack &&
	    !(db->found_pack = db_allocated(db, calloc(1, sizeof *db->found_pack))))
		return NULL;
	pack = &db->found_pack->unpacked;
	if (!covers(db, window, context)) {
		db->found_pack->window = *window;
		db->found_pack->memory = db->memory;
		pack->count = 0;
		if (db_step(db, row = seek(db, &scan, window->start_ms, context)))
			pack_rows_read(db, window->table, row, PACK_ALL, NULL, pack);
		sqlite3_reset(row);
	}
	return bsearch(&context, pack->rows, pack->count, sizeof *pack->rows, by_context);
}
