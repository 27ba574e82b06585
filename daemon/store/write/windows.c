#include "daemon/store/write/windows.h"

#include <stdlib.h>

#include "daemon/store/db/columns.h"
#include "daemon/store/write/unsent.h"
#include "proto/base/clock.h"

#define SELECTED_ROWS 1024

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

static int by_key(const void *left, const void *right)
{
	const struct row_change *a = left, *b = right;

	if (a->owner != b->owner)
		return ORDER(a->owner, b->owner);
	return a->time_ms != b->time_ms ? ORDER(a->time_ms, b->time_ms)
					: ORDER(a->context, b->context);
}

/* Sorting by key visits each pack once, and puts the changes to one row side by side. */
static void add_at(struct db *db, const struct resolution *resolutions, int64_t resolution,
		   struct row_change *rows, size_t count)
{
	bool is_sorted = true;

	for (size_t i = 0; i < count; i++) {
		rows[i].time_ms = window_start(rows[i].time_ms, resolutions[resolution].span_ms);
		is_sorted = is_sorted && (!i || by_key(&rows[i - 1], &rows[i]) <= 0);
	}
	if (!is_sorted)
		qsort(rows, count, sizeof *rows, by_key);
	for (size_t first = 0, end = 0; first < count; first = end) {
		struct pack_window window = {PACKS_OF_WINDOWS, rows[first].owner, resolution,
					     rows[first].time_ms};

		while (end < count && rows[end].owner == window.owner &&
		       rows[end].time_ms == window.start_ms)
			end++;
		if (windows_are_kept(db, resolutions, resolution, window.start_ms))
			packs_write(db, &window, rows + first, end - first);
	}
}

void windows_add(struct db *db, const struct resolution resolutions[RESOLUTION_IDS],
		 struct row_change *rows, size_t count)
{
	for (int64_t resolution = 0; resolution < RESOLUTION_COUNT; resolution++)
		add_at(db, resolutions, resolution, rows, count);
}

void windows_add_by_host(struct db *db, const struct resolution resolutions[RESOLUTION_IDS],
			 struct row_change *rows, size_t count)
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
			  int64_t series, int64_t time_ms, sqlite3_stmt *source)
{
	struct context_row *changes = db_allocated(db, malloc(SELECTED_ROWS * sizeof *changes));
	struct row_change *rows = db_allocated(db, malloc(SELECTED_ROWS * sizeof *rows));

	for (size_t count = SELECTED_ROWS; changes && rows && count == SELECTED_ROWS;) {
		for (count = 0; count < SELECTED_ROWS && db_step(db, source); count++) {
			rows[count] = (struct row_change){
				series, time_ms, sqlite3_column_int64(source, 0),
				&changes[count].tally, &changes[count].mib};
			changes[count].tally = columns_tally(source, 1);
			columns_mib(db, source, 1 + TALLY_COLUMN_COUNT, &changes[count].mib);
		}
		windows_add(db, resolutions, rows, count);
		for (size_t i = 0; i < count; i++)
			mib_clear(&changes[i].mib);
	}
	free(changes);
	free(rows);
}
