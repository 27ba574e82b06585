#include "daemon/store/deletion.h"

#include "daemon/store/db/twins.h"
#include "daemon/store/db/unfreed_rows.h"
#include "daemon/store/retention/expiry.h"
#include "daemon/store/write/levels.h"
#include "daemon/store/write/live.h"
#include "daemon/store/write/peaks.h"
#include "daemon/store/write/totals.h"
#include "daemon/store/write/windows.h"

#define IN_RANGE " WHERE resolution = ?1 AND series = ?2 AND start_ms >= ?3 AND start_ms < ?4"

/* A deletion can split a window only while all the finer rows of that window still exist. */
static int64_t finest_cut_ms(const struct resolution *resolutions, int64_t time_ms)
{
	int64_t i = RESOLUTION_COARSEST;

	while (i > RESOLUTION_FINEST && resolutions[i - 1].complete_since_ms <=
						window_start(time_ms, resolutions[i].span_ms))
		i--;
	return resolutions[i].span_ms;
}

static void narrow(struct deletion *deletion, const struct resolution *resolutions)
{
	int64_t since_ms = MAX(deletion->since_ms, 0), until_ms = deletion->until_ms;
	int64_t least_ms = 1, span_ms;

	for (size_t i = 0; i < deletion->series_count; i++)
		if (deletion->series[i].kind != SERIES_LOCAL)
			least_ms = HOUR_MS;
	span_ms = MAX(finest_cut_ms(resolutions, since_ms), least_ms);
	deletion->from_ms = window_start(since_ms + span_ms - 1, span_ms);
	deletion->to_ms = until_ms == UNKNOWN
				  ? RANGE_OPEN
				  : window_start(until_ms, MAX(finest_cut_ms(resolutions, until_ms),
							       least_ms));
}

static int64_t remove_rows(struct db *db, int64_t resolution, int64_t series, int64_t from_ms,
			   int64_t to_ms)
{
	int64_t rows = 0;

	if (MEMORY_IS_IN(db->memory, KINDS_WITH_WINDOWS)) {
		rows = db_integer(db,
				  db_query(db, "SELECT sum(row_count) FROM window_packs" IN_RANGE,
					   "iiii", resolution, series, from_ms, to_ms),
				  0);
		db_run(db, "DELETE FROM window_packs" IN_RANGE, "iiii", resolution, series, from_ms,
		       to_ms);
	}
	if (db->memory != MEMORY_HEAP)
		return rows;
	db_run(db, "DELETE FROM unfreed" IN_RANGE, "iiii", resolution, series, from_ms, to_ms);
	db_run(db, "DELETE FROM sanitizer_stats" IN_RANGE, "iiii", resolution, series, from_ms,
	       to_ms);
	return rows + sqlite3_changes64(db->handle);
}

struct rebuilding {
	struct db *db;
	struct pack_window window;
};

static void add_finer_rows(void *argument, int64_t start_ms UNUSED, const struct context_row *rows,
			   size_t count)
{
	const struct rebuilding *rebuilding = argument;

	packs_write_rows(rebuilding->db, &rebuilding->window, rows, count);
}

/* Rebuilds the window that contains `cut_ms` from the finer rows that are left. */
static void rebuild(struct db *db, const struct resolution *resolutions, int64_t resolution,
		    int64_t series, int64_t cut_ms)
{
	int64_t span_ms = resolutions[resolution].span_ms, start_ms = window_start(cut_ms, span_ms);

	if (cut_ms == RANGE_OPEN || cut_ms == start_ms)
		return;
	remove_rows(db, resolution, series, start_ms, start_ms + span_ms);
	if (windows_are_kept(db, resolutions, resolution, start_ms))
		packs_read(
			db,
			&(struct pack_scan){PACKS_OF_WINDOWS,
					    series,
					    {resolution - 1, start_ms, start_ms + span_ms},
					    .columns = PACK_ALL},
			add_finer_rows,
			&(struct rebuilding){db, {PACKS_OF_WINDOWS, series, resolution, start_ms}});
	if (db->memory != MEMORY_HEAP)
		return;
	unfreed_rebuild(db, resolution, series, start_ms, start_ms + span_ms);
	db_run(db,
	       "INSERT INTO sanitizer_stats (resolution, series, start_ms, context, kind, count)"
	       " SELECT ?1 + 1, ?2, ?3, context, kind,"
	       " CAST(total(count) AS INTEGER) FROM sanitizer_stats" IN_RANGE
	       " GROUP BY context, kind",
	       "iiii", resolution - 1, series, start_ms, start_ms + span_ms);
}

/*
 * A running process is kept. It still holds blocks, and its row stops a batch from counting twice.
 */
static void remove_processes(struct db *db, struct deletion *deletion, int64_t series)
{
	sqlite3_stmt *row =
		db_query(db,
			 "SELECT id, ended_ms IS NULL FROM processes WHERE series = ?1 AND"
			 " (ended_ms IS NULL OR (started_ms >= ?2 AND ended_ms < ?3))",
			 "iii", series, deletion->from_ms, deletion->to_ms);

	while (db_step(db, row)) {
		if (sqlite3_column_int(row, 1)) {
			deletion->running_processes++;
		} else {
			expiry_remove_process(db, sqlite3_column_int64(row, 0));
			deletion->processes++;
		}
	}
}

/* A process that is known from dumps counts as running, but it holds only what they have said. */
static void forget_dumps(struct db *db, const struct deletion *deletion,
			 const struct series *series)
{
	sqlite3_stmt *row;

	if (series->kind != SERIES_LOCAL || !series_dump_traits(series) ||
	    deletion->to_ms != RANGE_OPEN)
		return;
	row = db_query(db,
		       "UPDATE processes SET batch = 0 WHERE series = ? AND started_ms >= ?"
		       " RETURNING id, reported_ms",
		       "ii", series->row, deletion->from_ms);
	while (db_step(db, row)) {
		struct table nothing = TABLE_OF(struct context_level);
		int64_t process = sqlite3_column_int64(row, 0);

		live_replace_all(db, process, sqlite3_column_int64(row, 1), &nothing);
		table_free(&nothing);
		levels_flush(db);
		db_run(db, "DELETE FROM level_packs WHERE process = ?", "i", process);
		totals_forget(db, process);
	}
}

/*
 * A past summed level is computed from all later changes, so the changes can only be removed
 * together.
 */
static void remove_summed_levels(struct db *db, const struct deletion *deletion, int64_t series)
{
	db_run(db,
	       "DELETE FROM summed_live WHERE resolution IN (0, 1, 2) AND series = ?1"
	       " AND NOT EXISTS (SELECT 1 FROM summed_live JOIN resolutions ON id = resolution"
	       "  WHERE series = ?1 AND (start_ms < ?2 OR start_ms + span_ms > ?3))"
	       " AND NOT EXISTS (SELECT 1 FROM summed_live WHERE resolution = 4 AND series = ?1)",
	       "iii", series, deletion->from_ms, deletion->to_ms);
}

static void remove_figures(struct db *db, const struct resolution *resolutions,
			   struct deletion *deletion, int64_t series)
{
	for (int64_t i = 0; i < RESOLUTION_COUNT; i++) {
		deletion->rows += remove_rows(db, i, series, deletion->from_ms, deletion->to_ms);
		if (i == RESOLUTION_FINEST)
			continue;
		rebuild(db, resolutions, i, series, deletion->from_ms);
		rebuild(db, resolutions, i, series, deletion->to_ms);
	}
	deletion->rows +=
		remove_rows(db, RESOLUTION_BY_HOST, series, deletion->from_ms, deletion->to_ms);
	remove_summed_levels(db, deletion, series);
}

static void remove_from_series(struct db *db, const struct resolution *resolutions,
			       struct deletion *deletion, int64_t series)
{
	FOREACH_MEMORY (db, KINDS_SUMMED)
		remove_figures(db, resolutions, deletion, series);
	db_run(db, "DELETE FROM imports WHERE series = ? AND time_ms >= ? AND time_ms < ?", "iii",
	       series, deletion->from_ms, deletion->to_ms);
	remove_processes(db, deletion, series);
	peaks_remove(db, series, deletion->from_ms, deletion->to_ms);
}

static void read_common_resolutions(struct db *db, const struct deletion *deletion,
				    struct resolution common[RESOLUTION_IDS])
{
	resolutions_read(db, common);
	for (size_t i = 0; i < deletion->series_count; i++) {
		const struct series *series = &deletion->series[i];
		struct resolution own[RESOLUTION_IDS];

		resolutions_read_for(db, (struct service){series->service, series->uid}, own);
		for (size_t r = 0; r < RESOLUTION_IDS; r++)
			common[r].complete_since_ms =
				MAX(common[r].complete_since_ms, own[r].complete_since_ms);
	}
}

void deletion_write(struct db *db, void *argument)
{
	struct resolution resolutions[RESOLUTION_IDS];
	struct deletion *deletion = argument;

	read_common_resolutions(db, deletion, resolutions);
	narrow(deletion, resolutions);
	for (size_t i = 0; i < deletion->series_count && deletion->from_ms < deletion->to_ms; i++) {
		remove_from_series(db, resolutions, deletion, deletion->series[i].row);
		forget_dumps(db, deletion, &deletion->series[i]);
	}
	for (size_t i = 0; i < deletion->series_count && !deletion->from_ms; i++)
		evictions_forget_if_empty(
			db, (struct service){deletion->series[i].service, deletion->series[i].uid});
}
