#include "daemon/store/retention/folding.h"

#include "daemon/store/db/columns.h"
#include "daemon/store/db/contexts.h"
#include "daemon/store/db/evictions.h"
#include "daemon/store/db/packs.h"
#include "daemon/store/db/row_array.h"
#include "daemon/store/db/twins.h"
#include "daemon/store/db/unfreed_rows.h"

#define IN_WINDOW " WHERE resolution = ?1 AND series = ?2 AND start_ms = ?3"

/* A column's sum over all contexts, just after each change: the running sum of the differences. */
#define DIFFERENCE(member, type, allocated, live) \
	", " #live " - lag(" #live ", 1, 0) OVER in_context AS " #live
#define RUNNING_SUM(member, type, allocated, live) \
	", max(total(" #live ") OVER in_time, 0) AS " #live

/* No context has this row id, so the sums can be written under it while the parts are read. */
#define SCRATCH_CONTEXT "0"

bool folding_is_safe(struct db *db)
{
	return !db_integer(db, db_query(db, "SELECT 1 FROM collector", ""), 0);
}

static int64_t overflow_row_of(struct db *db, int64_t series)
{
	return contexts_overflow_row(
		db, db_integer(db, db_query(db, "SELECT uid FROM series WHERE id = ?", "i", series),
			       0));
}

static void note_folded(struct db *db, int64_t series, int64_t before_ms)
{
	sqlite3_stmt *row =
		db_query(db, "SELECT service, uid, build_id FROM series WHERE id = ?", "i", series);

	while (db_step(db, row))
		evictions_note(db, &(struct eviction){{db_text(row, 0), db_optional(row, 1)},
						      EVICTED_STACKS,
						      db_text(row, 2),
						      before_ms});
}

/*
 * A coarse row repeats the last fine row of its window, or stands in for fine rows that have
 * expired. So all of them, in the order of time, give the sum at the last change of every window.
 */
static void fold_levels(struct db *db, int64_t process, int64_t overflow)
{
	// clang-format off
	db_run(db,
	       "INSERT INTO level_packs (process, resolution, start_ms, context, last_context,"
	       " changed_ms, "
	       LIVE_COLUMNS
	       ") SELECT ?1, resolution, start_ms, " SCRATCH_CONTEXT ", " SCRATCH_CONTEXT ","
	       " max(changed_ms)"
	       TALLY_FIELDS(CAST_LIVE_COLUMN)
	       " FROM (SELECT resolution, start_ms, changed_ms" TALLY_FIELDS(RUNNING_SUM)
	       "  FROM (SELECT resolution, start_ms, changed_ms" TALLY_FIELDS(DIFFERENCE)
	       "   FROM levels WHERE process = ?1"
	       "   WINDOW in_context AS (PARTITION BY context ORDER BY changed_ms))"
	       "  WINDOW in_time AS (ORDER BY changed_ms))"
	       " GROUP BY resolution, start_ms",
	       "i", process);
	// clang-format on
	db_run(db, "DELETE FROM level_packs WHERE process = ? AND context != " SCRATCH_CONTEXT, "i",
	       process);
	db_run(db, "UPDATE level_packs SET context = ?2, last_context = ?2 WHERE process = ?1",
	       "ii", process, overflow);
}

static void fold_live(struct db *db, int64_t process, int64_t overflow)
{
	struct context_row sum = {.context = overflow};

	columns_sum(db,
		    db_query(db,
			     "SELECT " LIVE_COLUMNS ", " MIB_COLUMNS " FROM live WHERE process = ?",
			     "i", process),
		    &sum.tally, &sum.mib);
	db_run(db, "DELETE FROM live WHERE process = ?", "i", process);
	db_run(db, "DELETE FROM overflow_parts WHERE process = ?", "i", process);
	if (sum.tally.count)
		row_array_replace_live(db, process, &sum, 1);
	mib_clear(&sum.mib);
}

bool fold_process(struct db *db, int64_t process)
{
	sqlite3_stmt *row = db_query(db,
				     "UPDATE processes SET folded = 1 WHERE id = ? AND NOT folded"
				     " AND ended_ms IS NOT NULL RETURNING series, ended_ms",
				     "i", process);
	int64_t series, ended_ms, overflow;

	if (!db_step(db, row))
		return false;
	series = db_optional(row, 0);
	ended_ms = db_optional(row, 1);
	sqlite3_reset(row);
	overflow = overflow_row_of(db, series);
	FOREACH_MEMORY (db, KINDS_ALL) {
		fold_levels(db, process, overflow);
		fold_live(db, process, overflow);
	}
	db_run(db, "DELETE FROM totals WHERE process = ?", "i", process);
	db_run(db, "DELETE FROM inheritance WHERE process = ?", "i", process);
	db_run(db, "DELETE FROM peaks WHERE process = ? AND context > 0", "i", process);
	note_folded(db, series, ended_ms + 1);
	return true;
}

struct window_sum {
	struct db *db;
	struct context_row row;
};

static void add_to_sum(void *argument, int64_t start_ms UNUSED, const struct context_row *rows,
		       size_t count)
{
	struct window_sum *sum = argument;

	for (size_t i = 0; i < count; i++) {
		tally_add(&sum->row.tally, &rows[i].tally);
		if (!mib_merge(&sum->row.mib, &rows[i].mib))
			db_out_of_memory(sum->db);
	}
}

static void fold_window(struct db *db, int64_t resolution, int64_t series, int64_t start_ms,
			int64_t overflow)
{
	struct window_sum sum = {db, {.context = overflow}};

	packs_read(db,
		   &(struct pack_scan){PACKS_OF_WINDOWS,
				       series,
				       {resolution, start_ms, start_ms + 1},
				       .columns = PACK_ALL},
		   add_to_sum, &sum);
	db_run(db, "DELETE FROM window_packs" IN_WINDOW, "iii", resolution, series, start_ms);
	packs_write_rows(db, &(struct pack_window){PACKS_OF_WINDOWS, series, resolution, start_ms},
			 &sum.row, 1);
	mib_clear(&sum.row.mib);
}

/* Returns the start of the last window that it folded, or UNKNOWN. */
static int64_t fold_windows(struct db *db, int64_t resolution, int64_t series, int64_t overflow)
{
	static const char next[] =
		"SELECT start_ms FROM window_packs WHERE resolution = ? AND series = ? AND start_ms > ?"
		" AND (context != ? OR row_count > 1) ORDER BY start_ms LIMIT 1";
	int64_t last_ms = UNKNOWN, start_ms;

	while ((start_ms = db_integer(
			db, db_query(db, next, "iiii", resolution, series, last_ms, overflow),
			UNKNOWN)) != UNKNOWN)
		fold_window(db, resolution, series, last_ms = start_ms, overflow);
	return last_ms;
}

/* Returns the start of the last window that it folded, or UNKNOWN. */
static int64_t fold_checks(struct db *db, int64_t resolution, int64_t series, int64_t overflow)
{
#define OF_OTHERS " FROM sanitizer_stats WHERE resolution = ?1 AND series = ?2 AND context != ?3"
	int64_t last_ms = db_integer(
		db,
		db_query(db, "SELECT max(start_ms)" OF_OTHERS, "iii", resolution, series, overflow),
		UNKNOWN);

	db_run(db,
	       "REPLACE INTO sanitizer_stats (resolution, series, start_ms, context, kind, count)"
	       " SELECT ?1, ?2, start_ms, ?3, kind, CAST(total(count) AS INTEGER) FROM sanitizer_stats"
	       " WHERE resolution = ?1 AND series = ?2 GROUP BY start_ms, kind",
	       "iii", resolution, series, overflow);
	db_run(db, "DELETE" OF_OTHERS, "iii", resolution, series, overflow);
	return last_ms;
}

/* In one transaction, because a query may subtract a context's minutes from its hour. */
bool fold_series(struct db *db, int64_t series)
{
	sqlite3_stmt *process =
		db_query(db, "SELECT id FROM processes WHERE series = ?", "i", series);
	int64_t overflow = overflow_row_of(db, series), before_ms = 0;
	struct resolution resolutions[RESOLUTION_IDS];
	bool has_folded = false;

	while (db_step(db, process))
		has_folded |= fold_process(db, sqlite3_column_int64(process, 0));
	unfreed_fold(db, series, 0, RANGE_OPEN);
	resolutions_read(db, resolutions);
	for (int64_t i = 0; i < RESOLUTION_IDS; i++) {
		int64_t last_ms = fold_checks(db, i, series, overflow);

		FOREACH_MEMORY (db, KINDS_WITH_WINDOWS) {
			int64_t window_ms = fold_windows(db, i, series, overflow);

			last_ms = MAX(last_ms, window_ms);
		}
		if (last_ms != UNKNOWN)
			before_ms = MAX(before_ms, last_ms + resolutions[i].span_ms);
	}
	if (before_ms)
		note_folded(db, series, before_ms);
	return has_folded || before_ms;
}
