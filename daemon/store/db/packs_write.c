#include <assert.h>

#include "daemon/store/db/cluster_tables.h"
#include "daemon/store/db/pack_rows.h"

#define PREFETCH_ROWS 4

#define IN_WINDOW(table, owner) \
	" FROM " table " WHERE " owner " = ?1 AND resolution = ?2 AND start_ms = ?3"
#define FIRST_FROM_CONTEXT(table, owner) \
	"(SELECT min(last_context)" IN_WINDOW(table, owner) " AND last_context >= ?4)"
#define LAST_OF_WINDOW(table, owner) "(SELECT max(last_context)" IN_WINDOW(table, owner) ")"
#define PLACE(table, owner) \
	"coalesce(" FIRST_FROM_CONTEXT(table, owner) ", " LAST_OF_WINDOW(table, owner) ")"
/* The pack that has the place of a context; or the last one, if it has room for ?5 more rows. */
#define WITH_PLACE(table, owner) \
	IN_WINDOW(table, owner)  \
	" AND (last_context >= ?4 OR row_count <= ?5) AND last_context = " PLACE(table, owner)

/* Merges changes into one stored pack. That can make several packs. */
struct rewrite {
	struct db *db;
	const struct pack_window *window;
	int64_t rowid; /* of the stored pack, for the first new one; else UNKNOWN */
	size_t count, most;
	struct context_row rows[PACK_ROWS];
	struct unpacked stored;
};

static void store_pack(struct rewrite *rewrite, const struct pack *pack, const struct mib *first)
{
	static const char *const sql[] = {
		[PACKS_OF_WINDOWS] = "REPLACE INTO window_packs (series, " PACK_HEAD
				     ", " WINDOW_BASES ", histogram)"
				     " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, " TALLY_MARKS
				     ", ?, " FIELD_MARKS(MIB_FIELDS) ", ?)",
		[PACKS_OF_LEVELS] =
			"REPLACE INTO level_packs (process, " PACK_HEAD ", " LEVEL_BASES ")"
			" VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, " TALLY_MARKS ", ?)",
	};
	/* Parameters count from 1, and the owner comes first. */
	const int shift = 2;
	const struct pack_window *window = rewrite->window;
	sqlite3_stmt *insert = db_query(rewrite->db, sql[window->table], "iuiiii", window->owner,
					rewrite->rowid, window->resolution, window->start_ms,
					pack->last_context, (int64_t)pack->count);

	if (!insert)
		return;
	sqlite3_bind_text(insert, shift + AT_LAYOUT, (const char *)pack->layout.data,
			  (int)pack->layout.size, SQLITE_STATIC);
	sqlite3_bind_blob(insert, shift + AT_DIGITS, pack->digits.data, (int)pack->digits.size,
			  SQLITE_STATIC);
	for (int i = 0; i < pack->columns; i++)
		if (pack_column_is_real(i))
			sqlite3_bind_double(insert, shift + AT_BASES + i, pack->bases[i].real);
		else
			db_bind_optional(insert, shift + AT_BASES + i, pack->bases[i].integer);
	if (window->table == PACKS_OF_WINDOWS)
		columns_bind_list(rewrite->db, insert, shift + AT_HISTOGRAM, first->histogram,
				  first->buckets);
	db_step(rewrite->db, insert);
	rewrite->rowid = UNKNOWN;
}

static void store(struct rewrite *rewrite, const struct context_row *rows, size_t count)
{
	struct pack_space space;
	struct pack pack =
		pack_encode(rows, count, pack_columns_of(rewrite->window->table), &space);

	store_pack(rewrite, &pack, &rows->mib);
}

static void flush(struct rewrite *rewrite)
{
	if (rewrite->count)
		store(rewrite, rewrite->rows, rewrite->count);
	rewrite->count = 0;
}

/* Takes the row that was made behind those that wait. */
static void take_next(struct rewrite *rewrite, bool is_known_to_share)
{
	struct context_row *row = &rewrite->rows[rewrite->count];

	if (is_known_to_share || pack_can_share(row, pack_columns_of(rewrite->window->table))) {
		if (++rewrite->count == rewrite->most)
			flush(rewrite);
		return;
	}
	flush(rewrite);
	store(rewrite, row, 1);
	mib_clear(&row->mib);
}

static void apply(struct rewrite *rewrite, struct context_row *row, const struct row_change *change)
{
	if (rewrite->window->table == PACKS_OF_LEVELS) {
		row->tally = *change->tally;
		row->mib.reported_ms = change->time_ms;
		return;
	}
	tally_add(&row->tally, change->tally);
	if (!mib_merge(&row->mib, change->mib))
		db_out_of_memory(rewrite->db);
}

/* The copy owns its histogram. */
static void copy_row(struct rewrite *rewrite, struct context_row *copy,
		     const struct context_row *stored)
{
	*copy = *stored;
	copy->mib.histogram = NULL;
	copy->mib.buckets = 0;
	if (!stored->mib.buckets)
		return;
	if (mib_reserve_buckets(&copy->mib, stored->mib.buckets))
		memcpy(copy->mib.histogram, stored->mib.histogram,
		       stored->mib.buckets * sizeof(int64_t));
	else
		db_out_of_memory(rewrite->db);
}

/* Changes lie in order of arrival, so reading them in key order misses the CPU cache. */
static void prefetch_change(const struct row_change *change)
{
	prefetch(change->tally, sizeof *change->tally);
	prefetch(change->mib, change->mib ? sizeof *change->mib : 0);
}

/* Applies the changes that are for this row. Returns the next one. */
static const struct row_change *apply_all(struct rewrite *rewrite, struct context_row *row,
					  const struct row_change *change,
					  const struct row_change *end)
{
	for (; change < end && change->context == row->context; change++) {
		prefetch_change(end - change > PREFETCH_ROWS ? change + PREFETCH_ROWS : change);
		apply(rewrite, row, change);
	}
	return change;
}

/* Packs are split evenly, so that each part has room to grow. */
static size_t rows_for_each_pack(const struct unpacked *stored, const struct row_change *changes,
				 size_t count)
{
	size_t total = stored->count, next = 0;

	for (size_t i = 0; i < count; i++) {
		while (next < stored->count && stored->rows[next].context < changes[i].context)
			next++;
		total +=
			(!i || changes[i - 1].context != changes[i].context) &&
			(next == stored->count || stored->rows[next].context != changes[i].context);
	}
	return total ? (total - 1) / ((total - 1) / PACK_ROWS + 1) + 1 : 1;
}

static void merge(struct rewrite *rewrite, const struct row_change *change, size_t count)
{
	const struct context_row *stored = rewrite->stored.rows,
				 *stored_end = stored + rewrite->stored.count;
	const struct row_change *end = change + count;

	rewrite->most = rows_for_each_pack(&rewrite->stored, change, count);
	while (stored < stored_end || change < end) {
		struct context_row *row = &rewrite->rows[rewrite->count];
		const struct row_change *first = change;

		if (change == end || (stored < stored_end && stored->context <= change->context))
			copy_row(rewrite, row, stored++);
		else
			*row = (struct context_row){.context = change->context};
		change = apply_all(rewrite, row, change, end);
		take_next(rewrite,
			  change == first && rewrite->stored.count > 1 && !row->mib.buckets);
	}
	flush(rewrite);
}

/* Makes the changed rows from the stored ones. Returns how many, or 0 if one cannot share a pack.
 */
static size_t make_changed_rows(struct rewrite *rewrite, const struct row_change *change,
				size_t count)
{
	const struct context_row *stored = rewrite->stored.rows,
				 *stored_end = stored + rewrite->stored.count;
	struct context_row *row = rewrite->rows;

	for (const struct row_change *end = change + count; change < end; row++) {
		if (stored < stored_end && stored->context == change->context)
			*row = *stored++;
		else
			*row = (struct context_row){.context = change->context};
		change = apply_all(rewrite, row, change, end);
		if (!pack_can_share(row, pack_columns_of(rewrite->window->table))) {
			mib_clear(&row->mib);
			return 0;
		}
	}
	return (size_t)(row - rewrite->rows);
}

/* The quick way for a few changes to a pack. Returns false if it has written nothing. */
static bool patch(struct rewrite *rewrite, sqlite3_stmt *row, const struct row_change *changes,
		  size_t count)
{
	struct pack pack = pack_rows_selected(rewrite->window->table, row, PACK_ALL);
	int64_t contexts[PACK_ROWS / 2];
	struct buf wanted = {.data = (uint8_t *)contexts, .size = count * sizeof *contexts};
	struct pack_space space;
	size_t changed;

	if (count > MIN(pack.count, PACK_ROWS) / 2)
		return false;
	for (size_t i = 0; i < count; i++)
		contexts[i] = changes[i].context;
	pack_rows_read(rewrite->db, rewrite->window->table, row, PACK_ALL, &wanted,
		       &rewrite->stored);
	if (!(changed = make_changed_rows(rewrite, changes, count)) ||
	    !pack_patch(&pack, rewrite->rows, changed, &space))
		return false;
	sqlite3_reset(row);
	store_pack(rewrite, &pack, &(struct mib){0});
	return true;
}

/* Returns how many of the changes it has written. */
static size_t write_some(struct rewrite *rewrite, const struct row_change *changes, size_t count)
{
	static const char *const sql[] = SELECT_PACKS(WITH_PLACE);
	const struct pack_window *window = rewrite->window;
	sqlite3_stmt *row = db_query(rewrite->db, sql[window->table], "iiiii", window->owner,
				     window->resolution, window->start_ms, changes->context,
				     PACK_ROWS - (int64_t)count);

	rewrite->rowid = UNKNOWN;
	rewrite->count = rewrite->stored.count = 0;
	if (db_step(rewrite->db, row)) {
		int64_t last = sqlite3_column_int64(row, AT_LAST);
		size_t within = 0;

		rewrite->rowid = sqlite3_column_int64(row, AT_ROWID);
		while (within < count && changes[within].context <= last)
			within++;
		count = within ? within : count;
		if (patch(rewrite, row, changes, count))
			return count;
		pack_rows_read(rewrite->db, window->table, row, PACK_ALL, NULL, &rewrite->stored);
		sqlite3_reset(row);
	}
	merge(rewrite, changes, count);
	return count;
}

static void note_for_cluster(struct db *db, const struct pack_window *window, int64_t context)
{
	int64_t table = window->table == PACKS_OF_WINDOWS ? TABLE_WINDOWS : TABLE_LEVELS;
	struct row_key key = {table + (int64_t)db->memory * UNSENT_TWIN_STEP, window->resolution,
			      window->owner, window->start_ms, .key = context};

	if (!buf_push(db->changed_rows, &key, sizeof key))
		db_out_of_memory(db);
}

void packs_write(struct db *db, const struct pack_window *window, const struct row_change *changes,
		 size_t count)
{
	struct rewrite rewrite;

	rewrite.db = db;
	rewrite.window = window;
	for (size_t done = 0; done < count && !db->error;)
		done += write_some(&rewrite, changes + done, count - done);
	for (size_t i = 0; db->changed_rows && i < count; i++)
		note_for_cluster(db, window, changes[i].context);
}

void packs_write_rows(struct db *db, const struct pack_window *window,
		      const struct context_row *rows, size_t count)
{
	struct row_change changes[PACK_ROWS];

	assert(count <= PACK_ROWS);
	for (size_t i = 0; i < count; i++)
		changes[i] = (struct row_change){window->owner, rows[i].mib.reported_ms,
						 rows[i].context, &rows[i].tally, &rows[i].mib};
	packs_write(db, window, changes, count);
}
