#include "daemon/store/windows.h"

#include <stdlib.h>

#include "daemon/store/columns.h"
#include "daemon/store/feed.h"
#include "proto/util/clock.h"

/* A write makes SQLite's reading cursor seek again, so rows are read and written in runs. */
#define RUN_ROWS 256
#define SELECTED_ROWS 256
/* Past this many stored rows that have not changed, seeking is cheaper than stepping. */
#define MOST_STEPS 8
#define PREFETCH_ROWS 4
#define CACHE_LINE_BYTES 64

/* Changed rows of one window of one series, in the order of their contexts. */
struct run {
	struct db *db;
	int64_t resolution, series, start_ms;
	size_t count;
	struct feed_row rows[RUN_ROWS];
};

bool windows_are_kept(const struct resolution resolutions[RESOLUTION_COUNT], int64_t resolution,
		      int64_t time_ms)
{
	const struct resolution *kept = &resolutions[resolution];

	if (window_start(time_ms, kept->span_ms) >= kept->complete_since_ms)
		return true;
	/* A clock that was ahead has expired days that are yet to come. */
	return resolution == RESOLUTION_COARSEST && kept->complete_since_ms > wall_ms();
}

static void add_to(struct db *db, struct feed_row *row, const struct tally *allocated,
		   const struct mib *freed)
{
	tally_add(&row->tally, allocated);
	if (!mib_merge(&row->mib, freed))
		db_allocated(db, NULL);
}

static void read_figures(struct db *db, sqlite3_stmt *row, struct tally *allocated,
			 struct mib *freed)
{
	*allocated = columns_tally(row, 1);
	columns_mib(db, row, 1 + TALLY_COLUMN_COUNT, freed);
}

static sqlite3_stmt *seek(const struct run *run, int64_t context)
{
	return db_query(run->db,
			"SELECT context, " ALLOCATED_COLUMNS ", " MIB_COLUMNS " FROM windows"
			" WHERE resolution = ? AND series = ? AND start_ms = ? AND context >= ?"
			" ORDER BY context",
			"iiii", run->resolution, run->series, run->start_ms, context);
}

static void add_stored(struct run *run)
{
	struct feed_row *row = run->rows, *end = row + run->count;
	sqlite3_stmt *stored = seek(run, row->context);

	for (int steps = 0; row < end && db_step(run->db, stored);) {
		int64_t context = sqlite3_column_int64(stored, 0);
		struct feed_row old;

		while (row < end && row->context < context)
			row++;
		if (row < end && row->context == context) {
			read_figures(run->db, stored, &old.tally, &old.mib);
			add_to(run->db, row++, &old.tally, &old.mib);
			mib_clear(&old.mib);
			steps = 0;
		} else if (row < end && ++steps >= MOST_STEPS) {
			stored = seek(run, row->context);
			steps = 0;
		}
	}
	sqlite3_reset(stored);
}

static void write_run(struct run *run)
{
	struct feed feed = {run->resolution, run->series, run->start_ms, run->rows, run->count};

	if (!run->count)
		return;
	add_stored(run);
	feed_run(run->db, db_query(run->db, "REPLACE INTO windows SELECT * FROM feed(?)", ""),
		 &feed);
	for (size_t i = 0; i < run->count; i++)
		if (run->rows[i].mib.buckets)
			mib_clear(&run->rows[i].mib);
	run->count = 0;
}

static void add_to_run(struct run *run, const struct window_row *row)
{
	bool same_window =
		run->count && run->series == row->series && run->start_ms == row->time_ms;
	const struct window_change *change = row->change;

	if (!same_window || run->rows[run->count - 1].context != row->context) {
		if (!same_window || run->count == RUN_ROWS)
			write_run(run);
		run->series = row->series;
		run->start_ms = row->time_ms;
		if (!change->freed.buckets) {
			run->rows[run->count++] =
				(struct feed_row){row->context, change->allocated, change->freed};
			return;
		}
		run->rows[run->count++] = (struct feed_row){.context = row->context};
	}
	add_to(run->db, &run->rows[run->count - 1], &change->allocated, &change->freed);
}

/* The changes lie in the order of their arrival, so in key order each is a miss in the cache. */
static void prefetch(const struct window_change *change)
{
	for (size_t at = 0; at < sizeof *change; at += CACHE_LINE_BYTES)
		__builtin_prefetch((const char *)change + at);
}

static int by_key(const void *left, const void *right)
{
	const struct window_row *a = left, *b = right;

	if (a->series != b->series)
		return ORDER(a->series, b->series);
	return a->time_ms != b->time_ms ? ORDER(a->time_ms, b->time_ms)
					: ORDER(a->context, b->context);
}

/* In key order each page is visited once, and changes to one row stand together. */
static void add_at(struct db *db, const struct resolution *resolutions, int64_t resolution,
		   struct window_row *rows, size_t count)
{
	struct run run;
	bool is_sorted = true, is_kept = false;

	run.db = db;
	run.resolution = resolution;
	run.count = 0;
	for (size_t i = 0; i < count; i++) {
		rows[i].time_ms = window_start(rows[i].time_ms, resolutions[resolution].span_ms);
		is_sorted = is_sorted && (!i || by_key(&rows[i - 1], &rows[i]) <= 0);
	}
	if (!is_sorted)
		qsort(rows, count, sizeof *rows, by_key);
	for (size_t i = 0; i < count && !db->error; i++) {
		if (!i || rows[i].time_ms != rows[i - 1].time_ms)
			is_kept = windows_are_kept(resolutions, resolution, rows[i].time_ms);
		prefetch(rows[MIN(i + PREFETCH_ROWS, count - 1)].change);
		if (is_kept)
			add_to_run(&run, &rows[i]);
	}
	write_run(&run);
}

void windows_add(struct db *db, const struct resolution resolutions[RESOLUTION_COUNT],
		 struct window_row *rows, size_t count)
{
	for (int64_t resolution = 0; resolution < RESOLUTION_COUNT; resolution++)
		add_at(db, resolutions, resolution, rows, count);
}

void windows_add_selected(struct db *db, const struct resolution resolutions[RESOLUTION_COUNT],
			  int64_t only, int64_t series, int64_t time_ms, sqlite3_stmt *source)
{
	struct window_change *changes = db_allocated(db, malloc(SELECTED_ROWS * sizeof *changes));
	struct window_row *rows = db_allocated(db, malloc(SELECTED_ROWS * sizeof *rows));

	for (size_t count = SELECTED_ROWS; changes && rows && count == SELECTED_ROWS;) {
		for (count = 0; count < SELECTED_ROWS && db_step(db, source); count++) {
			rows[count] = (struct window_row){
				series, time_ms, sqlite3_column_int64(source, 0), &changes[count]};
			read_figures(db, source, &changes[count].allocated, &changes[count].freed);
		}
		if (only == UNKNOWN)
			windows_add(db, resolutions, rows, count);
		else
			add_at(db, resolutions, only, rows, count);
		for (size_t i = 0; i < count; i++)
			mib_clear(&changes[i].freed);
	}
	free(changes);
	free(rows);
}
