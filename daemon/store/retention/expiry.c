#include "daemon/store/retention/expiry.h"

#include <assert.h>
#include <stdlib.h>

#include "daemon/store/db/columns.h"
#include "daemon/store/db/last_levels.h"
#include "daemon/store/db/twins.h"
#include "proto/model/process.h"

#define OLD_ROWS " WHERE resolution = ?1 AND series = ?2 AND start_ms < ?3"

void expiry_set_limit(struct db *db, int64_t resolution, int64_t since_ms)
{
	db_run(db,
	       "UPDATE resolutions SET complete_since_ms = ?2,"
	       " swept_before_ms = min(swept_before_ms, ?2)"
	       " WHERE id = ?1 AND complete_since_ms != ?2",
	       "ii", resolution, since_ms);
}

struct sweep expiry_begin(struct db *db, struct service service, int64_t resolution,
			  int64_t before_ms)
{
	assert(resolution >= 0 && resolution < RESOLUTION_IDS);
	if (service.name)
		evictions_note(db, &(struct eviction){service, resolution, "", before_ms});
	else
		db_run(db,
		       "UPDATE resolutions SET complete_since_ms = max(complete_since_ms, ?) WHERE id = ?",
		       "ii", before_ms, resolution);
	return (struct sweep){.service = service, .resolution = resolution, .before_ms = before_ms};
}

int64_t expiry_oldest_ms(struct db *db, struct service service, int64_t resolution)
{
	// clang-format off
#define FIRST_IN(table) \
	", coalesce((SELECT min(start_ms) FROM " table " WHERE resolution = ?3 AND series = s.id), ?4)"
#define OLDEST                                                       \
	"SELECT min(min(?4" FIRST_IN("window_packs") FIRST_IN("mmap_window_packs") \
	FIRST_IN("sanitizer_stats") FIRST_IN("unfreed") ")) FROM series s"
	// clang-format on
	return db_integer(
		db,
		db_query(db, service.name ? OLDEST " WHERE service = ?1 AND uid = ?2" : OLDEST,
			 "tiii", service.name, service.uid, resolution, INT64_MAX),
		INT64_MAX);
}

int64_t expiry_furthest_ms(const struct resolution resolutions[RESOLUTION_IDS], int64_t resolution,
			   int64_t now_ms)
{
	int64_t span_ms = resolutions[resolution].span_ms;

	return window_start(now_ms, span_ms) + (resolution == RESOLUTION_COARSEST ? 0 : span_ms);
}

static int64_t oldest_unsent_ms(struct db *db, int64_t resolution)
{
	static const char sql[] = "SELECT min(start_ms) FROM unsent WHERE resolution = ?";

	return db->unsent ? db_integer(db, db_query(db, sql, "i", resolution), INT64_MAX)
			  : INT64_MAX;
}

/* The day rows keep the contexts of all other rows, so they wait for those too. */
int64_t expiry_held_since_ms(struct db *db, int64_t resolution)
{
	int64_t since_ms = oldest_unsent_ms(db, resolution);

	for (int64_t i = 0; resolution == RESOLUTION_COARSEST && i < RESOLUTION_IDS; i++)
		since_ms = MIN(since_ms, window_start(oldest_unsent_ms(db, i), DAY_MS));
	return since_ms;
}

void expiry_remove_process(struct db *db, int64_t process)
{
	FOREACH_MEMORY (db, KINDS_ALL) {
		db_run(db, "DELETE FROM live WHERE process = ?", "i", process);
		db_run(db, "DELETE FROM overflow_parts WHERE process = ?", "i", process);
		db_run(db, "DELETE FROM level_packs WHERE process = ?", "i", process);
	}
	db_run(db, "DELETE FROM inheritance WHERE process = ?", "i", process);
	db_run(db, "DELETE FROM peaks WHERE process = ?", "i", process);
	db_run(db, "DELETE FROM totals WHERE process = ?", "i", process);
	db_run(db, "DELETE FROM residency WHERE process = ?", "i", process);
	db_run(db, "DELETE FROM allocator_stats WHERE process = ?", "i", process);
	db_run(db, "DELETE FROM processes WHERE id = ?", "i", process);
}

static int by_context(const void *left, const void *right)
{
	return ORDER(((const struct row_change *)left)->context,
		     ((const struct row_change *)right)->context);
}

static void move_last_levels(struct db *db, const struct pack_window *into)
{
	struct table levels = TABLE_OF(struct last_level);
	struct row_change *kept;
	size_t count = 0;

	last_levels_read(db,
			 &(struct pack_scan){PACKS_OF_LEVELS,
					     into->owner,
					     {into->resolution, 0, into->start_ms + 1},
					     .columns = PACK_ALL},
			 RANGE_OPEN, &levels);
	if (levels.count && (kept = db_allocated(db, malloc(levels.count * sizeof *kept)))) {
		TABLE_FOREACH (struct last_level, level, &levels)
			if (level->live.count)
				kept[count++] =
					(struct row_change){into->owner, level->changed_ms,
							    level->key, .tally = &level->live};
		qsort(kept, count, sizeof *kept, by_context);
		db_run(db,
		       "DELETE FROM level_packs WHERE process = ? AND resolution = ? AND start_ms <= ?",
		       "iii", into->owner, into->resolution, into->start_ms);
		packs_write(db, into, kept, count);
		free(kept);
	}
	table_free(&levels);
}

/* A level holds until it changes, so each context's last level moves to the last expired window. */
static void expire_last_levels(struct db *db, const struct sweep *sweep)
{
	int64_t last_ms =
		sweep->before_ms - (sweep->resolution == RESOLUTION_BY_HOST ? HOUR_MS : DAY_MS);

	move_last_levels(db, &(struct pack_window){PACKS_OF_LEVELS, sweep->process,
						   sweep->resolution, last_ms});
	db_run(db,
	       "DELETE FROM residency WHERE process = ?1 AND resolution = ?3 AND start_ms < (SELECT"
	       " max(start_ms) FROM residency WHERE process = ?1 AND resolution = ?3 AND start_ms <= ?2)",
	       "iii", sweep->process, last_ms, sweep->resolution);
}

/* The level at some minute follows from all earlier minutes of its hour, so those go together. */
static void expire_fine_levels(struct db *db, const struct sweep *sweep)
{
	int64_t coarser_ms = sweep->resolution == RESOLUTION_FINEST ? HOUR_MS : DAY_MS;

	db_run(db, "DELETE FROM level_packs WHERE process = ? AND resolution = ? AND start_ms < ?",
	       "iii", sweep->process, sweep->resolution,
	       window_start(sweep->before_ms, coarser_ms));
	db_run(db, "DELETE FROM residency WHERE process = ? AND resolution = ? AND start_ms < ?",
	       "iii", sweep->process, sweep->resolution,
	       window_start(sweep->before_ms, coarser_ms));
}

/*
 * A process that ended a day before the last sweep has no fine rows left. A forwarded process goes
 * with the rows by host, unless it did not exit: then only its own rows have its last blocks.
 */
static bool step_processes(struct db *db, struct sweep *sweep, int64_t series)
{
	sqlite3_stmt *next = db_query(
		db,
		"SELECT p.id, ended_ms < ?3 AND (?2 = 2 OR state = 'exited')"
		" FROM resolutions r CROSS JOIN processes p WHERE r.id = ?2 AND series = ?4 AND p.id > ?1"
		" AND min(started_ms, reported_ms) < ?3 + span_ms AND (?2 = 2 OR"
		" (ended_ms IS NULL OR ended_ms >= swept_before_ms - ?5) AND (host_id IS NULL) = (?2 != 3))"
		" ORDER BY p.id",
		"iiiii", sweep->process, sweep->resolution, sweep->before_ms, series,
		sweep->resolution == RESOLUTION_HOUR ? DAY_MS : HOUR_MS);
	bool has_expired;

	if (!db_step(db, next))
		return false;
	sweep->process = sqlite3_column_int64(next, 0);
	has_expired = sqlite3_column_int(next, 1);
	sqlite3_reset(next);
	if (sweep->resolution >= RESOLUTION_COARSEST && has_expired) {
		expiry_remove_process(db, sweep->process);
		return true;
	}
	FOREACH_MEMORY (db, KINDS_ALL)
		(sweep->resolution < RESOLUTION_COARSEST ? expire_fine_levels
							 : expire_last_levels)(db, sweep);
	return true;
}

/* Removes the series' oldest window. */
static bool step_windows(struct db *db, const struct sweep *sweep, int64_t series)
{
	bool has_removed = false;

	FOREACH_MEMORY (db, KINDS_WITH_WINDOWS) {
		db_run(db,
		       "DELETE FROM window_packs WHERE resolution = ?1 AND series = ?2"
		       " AND start_ms = (SELECT min(start_ms) FROM window_packs" OLD_ROWS ")",
		       "iii", sweep->resolution, series, sweep->before_ms);
		has_removed |= !db->error && sqlite3_changes(db->handle);
	}
	return has_removed;
}

/*
 * Other services still have these days, so a query may ask for the summed level in them. One change
 * replaces the removed ones: from nothing to the level that the remaining days start with.
 */
static void restart_summed_levels(struct db *db, const struct sweep *sweep, int64_t series)
{
#define NOW_LESS_CHANGES(member, type, allocated, live) \
	", total(iif(resolution = 4, " #live ", -" #live ")) AS " #live
	// clang-format off
	db_run(db,
	       "INSERT INTO summed_live (resolution, series, start_ms, context, " LIVE_COLUMNS ")"
	       " SELECT 2, ?1, ?2, context" TALLY_FIELDS(CAST_LIVE_COLUMN)
	       " FROM (SELECT context" TALLY_FIELDS(NOW_LESS_CHANGES)
	       "  FROM summed_live WHERE resolution IN (2, 4) AND series = ?1 GROUP BY context)"
	       " WHERE live_objects > 0",
	       "ii", series, sweep->before_ms - DAY_MS);
	// clang-format on
}

static void finish_series(struct db *db, struct sweep *sweep, int64_t series)
{
	db_run(db, "DELETE FROM sanitizer_stats" OLD_ROWS, "iii", sweep->resolution, series,
	       sweep->before_ms);
	db_run(db, "DELETE FROM unfreed" OLD_ROWS, "iii", sweep->resolution, series,
	       sweep->before_ms);
	db_run(db,
	       "DELETE FROM peaks WHERE resolution = ?1 AND start_ms < ?3 AND process IN"
	       " (SELECT p.id FROM resolutions r CROSS JOIN processes p WHERE r.id = ?1 AND series = ?2"
	       "  AND (ended_ms IS NULL OR ended_ms >= swept_before_ms - span_ms))",
	       "iii", sweep->resolution, series, sweep->before_ms);
	FOREACH_MEMORY (db, KINDS_SUMMED) {
		db_run(db, "DELETE FROM summed_live" OLD_ROWS, "iii", sweep->resolution, series,
		       sweep->before_ms);
		if (sweep->service.name && sweep->resolution == RESOLUTION_COARSEST)
			restart_summed_levels(db, sweep, series);
	}
	sweep->series = series;
	sweep->process = 0;
}

static void finish_sweep(struct db *db, const struct sweep *sweep)
{
	if (sweep->resolution == RESOLUTION_COARSEST)
		db_run(db,
		       "DELETE FROM imports WHERE time_ms < ?3 AND (?1 IS NULL"
		       " OR series IN (SELECT id FROM series WHERE service = ?1 AND uid = ?2))",
		       "tii", sweep->service.name, sweep->service.uid, sweep->before_ms);
	if (sweep->service.name)
		return;
	db_run(db, "UPDATE resolutions SET swept_before_ms = max(swept_before_ms, ?) WHERE id = ?",
	       "ii", sweep->before_ms, sweep->resolution);
	db_run(db, "DELETE FROM evictions WHERE before_ms <= ?1 AND ?2 IN (kind, 2)", "ii",
	       sweep->before_ms, sweep->resolution);
}

bool expiry_step(struct db *db, struct sweep *sweep)
{
#define NEXT_SERIES "SELECT min(id) FROM series WHERE id > ?3"
	struct service service = sweep->service;
	int64_t series = db_integer(
		db,
		db_query(db,
			 service.name ? NEXT_SERIES " AND service = ?1 AND uid = ?2" : NEXT_SERIES,
			 "tii", service.name, service.uid, sweep->series),
		0);

	if (!series)
		finish_sweep(db, sweep);
	else if (!step_processes(db, sweep, series) && !step_windows(db, sweep, series))
		finish_series(db, sweep, series);
	return series;
}
