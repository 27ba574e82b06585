/* Merges changes into the stored rows, on the writer's thread. */
#include <stdlib.h>

#include "daemon/store/changes.h"
#include "daemon/store/columns.h"
#include "daemon/store/items.h"
#include "daemon/store/resolutions.h"

#define WINDOW_VALUES "INTO windows VALUES (?, ?, ?, ?, " TALLY_MARKS ", " MIB_MARKS ")"
#define WINDOW_KEY_COUNT 4

struct writing {
	struct item_writer items;
	struct db *db;
	struct resolution resolutions[RESOLUTION_COUNT];
};

struct window_row {
	int64_t series, time_ms, context;
	const struct tally *allocated;
	const struct mib *mib;
};

static sqlite3_stmt *window_query(struct writing *writing, const char *sql, int64_t resolution,
				  const struct window_row *row)
{
	return db_query(writing->db, sql, "iiii", resolution, row->series,
			window_start(row->time_ms, writing->resolutions[resolution].span_ms),
			row->context);
}

static void merge_window(struct writing *writing, int64_t resolution, const struct window_row *row)
{
	struct db *db = writing->db;
	sqlite3_stmt *statement = window_query(
		writing,
		"SELECT " ALLOCATED_COLUMNS ", " MIB_COLUMNS " FROM windows"
		" WHERE resolution = ? AND series = ? AND start_ms = ? AND context = ?",
		resolution, row);
	struct tally allocated = {0};
	struct mib mib = {0};

	if (db_step(db, statement)) {
		allocated = columns_tally(statement, 0);
		columns_mib(db, statement, TALLY_COLUMN_COUNT, &mib);
		sqlite3_reset(statement);
	}
	tally_add(&allocated, row->allocated);
	if (!mib_merge(&mib, row->mib))
		db_allocated(db, NULL);
	statement = window_query(writing, "REPLACE " WINDOW_VALUES, resolution, row);
	columns_bind_tally(statement, WINDOW_KEY_COUNT + 1, &allocated);
	columns_bind_mib(db, statement, WINDOW_KEY_COUNT + TALLY_COLUMN_COUNT + 1, &mib);
	db_step(db, statement);
	mib_clear(&mib);
}

static bool is_kept(const struct writing *writing, int64_t resolution, int64_t time_ms)
{
	const struct resolution *kept = &writing->resolutions[resolution];

	return window_start(time_ms, kept->span_ms) >= kept->complete_since_ms;
}

static int by_key(const void *left, const void *right)
{
	const struct window_row *a = left, *b = right;

	if (a->series != b->series)
		return ORDER(a->series, b->series);
	return a->time_ms != b->time_ms ? ORDER(a->time_ms, b->time_ms)
					: ORDER(a->context, b->context);
}

static void write_windows(struct writing *writing, const struct table *windows)
{
	struct window_row *rows =
		db_allocated(writing->db, calloc(windows->count + 1, sizeof *rows));
	size_t count = 0;

	if (!rows)
		return;
	TABLE_FOREACH (struct window_change, change, windows)
		if (change->allocated.count || !mib_is_empty(&change->freed))
			rows[count++] = (struct window_row){
				items_series_row(&writing->items, change->key.series),
				change->key.start_ms,
				items_context_row(&writing->items, change->key.stack),
				&change->allocated, &change->freed};
	/* In key order, each page is visited once. */
	qsort(rows, count, sizeof *rows, by_key);
	for (int64_t resolution = 0; resolution < RESOLUTION_COUNT; resolution++)
		for (size_t i = 0; i < count && !writing->db->error; i++)
			if (is_kept(writing, resolution, rows[i].time_ms))
				merge_window(writing, resolution, &rows[i]);
	free(rows);
}

static void write_level(struct writing *writing, int64_t process, int64_t context,
			const struct live_change *change)
{
	for (int64_t resolution = 0; resolution < RESOLUTION_COUNT; resolution++) {
		sqlite3_stmt *statement;

		if (!is_kept(writing, resolution, change->time_ms))
			continue;
		statement = db_query(
			writing->db, "REPLACE INTO levels VALUES (?, ?, ?, ?, ?, " TALLY_MARKS ")",
			"iiiii", process, resolution,
			window_start(change->time_ms, writing->resolutions[resolution].span_ms),
			context, change->time_ms);
		columns_bind_tally(statement, 6, &change->live);
		db_step(writing->db, statement);
	}
}

static void write_live(struct writing *writing, const struct live_change *change)
{
	int64_t process = change->key.process->item.row;
	int64_t context = items_context_row(&writing->items, change->key.stack);
	struct db *db = writing->db;
	sqlite3_stmt *statement =
		db_query(db,
			 "SELECT live_objects != ?3 OR live_bytes != ?4 FROM live WHERE process = "
			 "?1 AND context = ?2",
			 "iiii", process, context, change->live.count, change->live.bytes);

	if (db_integer(db, statement, change->live.count))
		write_level(writing, process, context, change);
	if (!change->live.count) {
		db_run(db, "DELETE FROM live WHERE process = ? AND context = ?", "ii", process,
		       context);
		return;
	}
	statement = db_query(db, "REPLACE INTO live VALUES (?, ?, " TALLY_MARKS ", " MIB_MARKS ")",
			     "ii", process, context);
	columns_bind_tally(statement, 3, &change->live);
	columns_bind_mib(db, statement, 3 + TALLY_COLUMN_COUNT, &change->held);
	db_step(db, statement);
}

/* As LLVM does at exit. The live rows stay, for --pid; queries leave their MIBs out from now on. */
static void merge_live_for_good(struct writing *writing, const struct process_change *change)
{
	static const struct tally nothing;
	struct db *db = writing->db;
	sqlite3_stmt *live =
		db_query(db, "SELECT context, " MIB_COLUMNS " FROM live WHERE process = ?", "i",
			 change->key->item.row);

	while (db_step(db, live)) {
		struct mib held;
		struct window_row row = {change->key->series->item.row, change->status.ended_ms,
					 sqlite3_column_int64(live, 0), &nothing, &held};

		columns_mib(db, live, 1, &held);
		for (int64_t resolution = 0; resolution < RESOLUTION_COUNT; resolution++)
			if (is_kept(writing, resolution, row.time_ms))
				merge_window(writing, resolution, &row);
		mib_clear(&held);
	}
}

static void write_process(struct writing *writing, const struct process_change *change)
{
	int64_t row = items_write_process(&writing->items, change->key, &change->status);
	sqlite3_stmt *statement;

	if (!change->has_stats)
		return;
	statement = db_query(writing->db,
			     "REPLACE INTO allocator_stats VALUES (?, " STATS_MARKS ")", "i", row);
	columns_bind_stats(writing->db, statement, 2, &change->stats);
	db_step(writing->db, statement);
}

static void write_checks(struct writing *writing, const struct checks_change *change)
{
	const struct window_key *key = &change->key.window;
	int64_t series = items_series_row(&writing->items, key->series);
	int64_t context = items_context_row(&writing->items, key->stack);

	for (int64_t resolution = 0; resolution < RESOLUTION_COUNT; resolution++)
		if (is_kept(writing, resolution, key->start_ms))
			db_run(writing->db,
			       "INSERT INTO sanitizer_stats VALUES (?, ?, ?, ?, ?, ?6) ON CONFLICT"
			       " DO UPDATE SET count = min(count, ?7 - ?6) + ?6",
			       "iiiiiii", resolution, series,
			       window_start(key->start_ms,
					    writing->resolutions[resolution].span_ms),
			       context, change->key.kind, change->count, INT64_MAX);
}

static void write_import(struct writing *writing, const struct import_change *change)
{
	db_run(writing->db, "REPLACE INTO imports VALUES (?, ?, ?, ?)", "biii",
	       (struct slice){change->key.digest, sizeof change->key.digest}, change->key.uid,
	       items_series_row(&writing->items, change->series), change->time_ms);
}

void changes_write(struct db *db, uint64_t epoch, void *argument)
{
	struct writing writing = {.items = {db, epoch, false}, .db = db};
	struct changes *changes = argument;

	resolutions_read(db, writing.resolutions);
	TABLE_FOREACH (struct process_change, change, &changes->processes)
		if (change->reported)
			write_process(&writing, change);
	write_windows(&writing, &changes->windows);
	TABLE_FOREACH (struct checks_change, change, &changes->checks)
		if (change->count)
			write_checks(&writing, change);
	TABLE_FOREACH (struct import_change, change, &changes->imports)
		write_import(&writing, change);
	/* They stand in the order of their windows, since a process's time never goes back. */
	TABLE_FOREACH (struct live_change, change, &changes->live)
		if (change->reported)
			write_live(&writing, change);
	/* Nothing changes a process after its goodbye, so this happens once. */
	TABLE_FOREACH (struct process_change, change, &changes->processes)
		if (change->reported && change->status.state == PROCESS_EXITED)
			merge_live_for_good(&writing, change);
	changes->added_locations = writing.items.added_locations;
}
