#include "daemon/store/write/windows.h"

#include <assert.h>
#include <stdlib.h>

#include "daemon/store/db/columns.h"
#include "daemon/store/db/row_array.h"
#include "daemon/store/write/unsent.h"
#include "proto/base/clock.h"

/* A write makes SQLite's reading cursor seek again, so rows are read and written in runs. */
#define RUN_ROWS 256
#define SELECTED_ROWS 256
/* Stepping over an unchanged row reads all its columns, which costs about as much as two seeks. */
#define SPARE_STEPS 4
#define PREFETCH_ROWS 4
#define CACHE_LINE_BYTES 64

/* Changed rows of one window of one series, in the order of their contexts. */
struct run {
	struct db *db;
	int64_t resolution, series, start_ms;
	size_t count;
	struct context_row rows[RUN_ROWS];
};

bool windows_are_kept(struct db *db, const struct resolution resolutions[RESOLUTION_IDS],
		      int64_t resolution, int64_t time_ms)
{
	const struct resolution *kept = &resolutions[resolution];
	int64_t start_ms = window_start(time_ms, kept->span_ms);

	/*
	 * If the limit is in the future, the clock was once ahead. New days must still be stored.
	 */
	if (start_ms >= kept->complete_since_ms ||
	    (resolution == RESOLUTION_COARSEST && kept->complete_since_ms > wall_ms()))
		return true;
	unsent_note_incomplete(db, resolution, start_ms + kept->span_ms);
	return false;
}

static void add_to(struct db *db, struct context_row *row, const struct tally *allocated,
		   const struct mib *freed)
{
	tally_add(&row->tally, allocated);
	if (!mib_merge(&row->mib, freed))
		db_out_of_memory(db);
}

static void read_figures(struct db *db, sqlite3_stmt *row, struct tally *allocated,
			 struct mib *freed)
{
	*allocated = columns_tally(row, 1);
	columns_mib(db, row, 1 + TALLY_COLUMN_COUNT, freed);
}

static void add_stored_row(const struct run *run, struct context_row *row, sqlite3_stmt *stored)
{
	struct context_row old;

	read_figures(run->db, stored, &old.tally, &old.mib);
	add_to(run->db, row, &old.tally, &old.mib);
	mib_clear(&old.mib);
}

static void add_stored_by_seeking(struct run *run, struct context_row *row)
{
	struct row_array array = {.rows = row, .count = (size_t)(run->rows + run->count - row)};
	sqlite3_stmt *stored = db_query(
		run->db,
		"SELECT context, " ALLOCATED_COLUMNS ", " MIB_COLUMNS
		" FROM (SELECT context AS wanted FROM row_array(?4)) CROSS JOIN windows"
		" WHERE resolution = ?1 AND series = ?2 AND start_ms = ?3 AND context = wanted",
		"iii", run->resolution, run->series, run->start_ms);

	row_array_bind(stored, &array);
	while (db_step(run->db, stored)) {
		while (row->context < sqlite3_column_int64(stored, 0))
			row++;
		assert(row < run->rows + run->count);
		add_stored_row(run, row, stored);
	}
}

static void add_stored(struct run *run)
{
	struct context_row *row = run->rows, *end = row + run->count;
	sqlite3_stmt *stored =
		db_query(run->db,
			 "SELECT context, " ALLOCATED_COLUMNS ", " MIB_COLUMNS " FROM windows"
			 " WHERE resolution = ? AND series = ? AND start_ms = ? AND context >= ?"
			 " ORDER BY context",
			 "iiii", run->resolution, run->series, run->start_ms, row->context);
	ptrdiff_t wasted = 0;

	while (row < end && wasted <= SPARE_STEPS + (row - run->rows) / 2) {
		int64_t context;

		if (!db_step(run->db, stored))
			return;
		context = sqlite3_column_int64(stored, 0);
		while (row < end && row->context < context)
			row++;
		if (row < end && row->context == context)
			add_stored_row(run, row++, stored);
		else
			wasted++;
	}
	sqlite3_reset(stored);
	if (row < end)
		add_stored_by_seeking(run, row);
}

static void write_run(struct run *run)
{
	struct row_array array = {run->resolution, run->series, run->start_ms, run->rows,
				  run->count};

	if (!run->count)
		return;
	add_stored(run);
	row_array_replace_windows(run->db, &array);
	for (size_t i = 0; i < run->count; i++)
		if (run->rows[i].mib.buckets)
			mib_clear(&run->rows[i].mib);
	run->count = 0;
}

static void add_to_run(struct run *run, const struct window_row *row)
{
	bool same_window =
		run->count && run->series == row->series && run->start_ms == row->time_ms;

	assert(!same_window || run->rows[run->count - 1].context <= row->context);
	if (!same_window || run->rows[run->count - 1].context != row->context) {
		if (!same_window || run->count == RUN_ROWS)
			write_run(run);
		run->series = row->series;
		run->start_ms = row->time_ms;
		if (!row->freed->buckets) {
			run->rows[run->count++] =
				(struct context_row){row->context, *row->allocated, *row->freed};
			return;
		}
		run->rows[run->count++] = (struct context_row){.context = row->context};
	}
	add_to(run->db, &run->rows[run->count - 1], row->allocated, row->freed);
}

/* Changes are stored in order of arrival, so reading them in key order misses the CPU cache. */
static void prefetch(const struct window_row *row)
{
	__builtin_prefetch(row->allocated);
	for (size_t at = 0; at < sizeof *row->freed; at += CACHE_LINE_BYTES)
		__builtin_prefetch((const char *)row->freed + at);
}

static int by_key(const void *left, const void *right)
{
	const struct window_row *a = left, *b = right;

	if (a->series != b->series)
		return ORDER(a->series, b->series);
	return a->time_ms != b->time_ms ? ORDER(a->time_ms, b->time_ms)
					: ORDER(a->context, b->context);
}

/* Sorting by key visits each page once, and puts the changes to one row side by side. */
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
			is_kept = windows_are_kept(db, resolutions, resolution, rows[i].time_ms);
		prefetch(&rows[MIN(i + PREFETCH_ROWS, count - 1)]);
		if (is_kept)
			add_to_run(&run, &rows[i]);
	}
	write_run(&run);
}

void windows_add(struct db *db, const struct resolution resolutions[RESOLUTION_IDS],
		 struct window_row *rows, size_t count)
{
	for (int64_t resolution = 0; resolution < RESOLUTION_COUNT; resolution++)
		add_at(db, resolutions, resolution, rows, count);
}

void windows_add_by_host(struct db *db, const struct resolution resolutions[RESOLUTION_IDS],
			 struct window_row *rows, size_t count)
{
	add_at(db, resolutions, RESOLUTION_BY_HOST, rows, count);
}

void windows_add_checks(struct db *db, const struct resolution resolutions[RESOLUTION_IDS],
			bool by_host, int64_t series, int64_t time_ms, int64_t context,
			const struct checks *checks)
{
	for (int64_t i = 0; i < RESOLUTION_IDS; i++)
		if ((i == RESOLUTION_BY_HOST) == by_host &&
		    windows_are_kept(db, resolutions, i, time_ms))
			db_run(db,
			       "INSERT INTO sanitizer_stats (resolution, series, start_ms, context, kind, count)"
			       " VALUES (?, ?, ?, ?, ?, ?6) ON CONFLICT"
			       " DO UPDATE SET count = min(count, ?7 - ?6) + ?6",
			       "iiiiiii", i, series, window_start(time_ms, resolutions[i].span_ms),
			       context, checks->kind, checks->count, INT64_MAX);
}

void windows_add_selected(struct db *db, const struct resolution resolutions[RESOLUTION_IDS],
			  int64_t only, int64_t series, int64_t time_ms, sqlite3_stmt *source)
{
	struct context_row *changes = db_allocated(db, malloc(SELECTED_ROWS * sizeof *changes));
	struct window_row *rows = db_allocated(db, malloc(SELECTED_ROWS * sizeof *rows));

	for (size_t count = SELECTED_ROWS; changes && rows && count == SELECTED_ROWS;) {
		for (count = 0; count < SELECTED_ROWS && db_step(db, source); count++) {
			rows[count] = (struct window_row){
				series, time_ms, sqlite3_column_int64(source, 0),
				&changes[count].tally, &changes[count].mib};
			read_figures(db, source, &changes[count].tally, &changes[count].mib);
		}
		if (only == UNKNOWN)
			windows_add(db, resolutions, rows, count);
		else
			add_at(db, resolutions, only, rows, count);
		for (size_t i = 0; i < count; i++)
			mib_clear(&changes[i].mib);
	}
	free(changes);
	free(rows);
}
