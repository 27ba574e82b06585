#include "daemon/store/retention/expiry.h"

#include "daemon/store/db/series_kind.h"
#include "proto/model/mib.h"

/* One window of one series at a time. */
static bool step_series(struct db *db, struct sweep *sweep)
{
	int64_t series = db_integer(
		db, db_query(db, "SELECT min(id) FROM series WHERE id > ?", "i", sweep->series), 0);
	int64_t oldest_ms;

	if (!series)
		return false;
	oldest_ms = db_integer(
		db,
		db_query(db,
			 "SELECT min(start_ms) FROM windows WHERE resolution = ? AND series = ?",
			 "ii", sweep->resolution, series),
		INT64_MAX);
	if (oldest_ms < sweep->before_ms) {
		db_run(db,
		       "DELETE FROM windows WHERE resolution = ? AND series = ? AND start_ms = ?",
		       "iii", sweep->resolution, series, oldest_ms);
		return true;
	}
	db_run(db,
	       "DELETE FROM sanitizer_stats WHERE resolution = ? AND series = ? AND start_ms < ?",
	       "iii", sweep->resolution, series, sweep->before_ms);
	db_run(db, "DELETE FROM summed_live WHERE resolution = ? AND series = ? AND start_ms < ?",
	       "iii", sweep->resolution, series, sweep->before_ms);
	sweep->series = series;
	return true;
}

void expiry_remove_process(struct db *db, int64_t process)
{
	db_run(db, "DELETE FROM live WHERE process = ?", "i", process);
	db_run(db, "DELETE FROM overflow_parts WHERE process = ?", "i", process);
	db_run(db, "DELETE FROM levels WHERE process = ?", "i", process);
	db_run(db, "DELETE FROM totals WHERE process = ?", "i", process);
	db_run(db, "DELETE FROM allocator_stats WHERE process = ?", "i", process);
	db_run(db, "DELETE FROM processes WHERE id = ?", "i", process);
}

/* A level holds until it changes, so each context's last one moves up to the last expired window.
 */
static void expire_last_levels(struct db *db, const struct sweep *sweep)
{
	int64_t last_ms =
		sweep->before_ms - (sweep->resolution == RESOLUTION_BY_HOST ? HOUR_MS : DAY_MS);

	db_run(db,
	       "REPLACE INTO levels SELECT process, resolution, ?2, context, max(changed_ms),"
	       " live_objects, live_bytes, samples, count_variance, bytes_variance FROM levels"
	       " WHERE process = ?1 AND resolution = ?3 AND start_ms <= ?2 GROUP BY context",
	       "iii", sweep->process, last_ms, sweep->resolution);
	db_run(db,
	       "DELETE FROM levels WHERE process = ?1 AND resolution = ?3 AND start_ms <= ?2"
	       " AND (start_ms < ?2 OR live_objects = 0)",
	       "iii", sweep->process, last_ms, sweep->resolution);
}

/*
 * Processes that ended before the last sweep have no fine rows left. A forwarded one goes with the
 * rows by host, unless it said no goodbye: then the sums lack its last blocks.
 */
static bool step_processes(struct db *db, struct sweep *sweep)
{
	bool is_coarsest = sweep->resolution == RESOLUTION_COARSEST, has_expired;
	sqlite3_stmt *next = db_query(
		db,
		"SELECT p.id, ended_ms < ?3 AND (?4 OR state = 'exited') FROM resolutions r CROSS JOIN processes p"
		" WHERE r.id = ?2 AND p.id > ?1 AND min(started_ms, reported_ms) < ?3 + span_ms"
		" AND (?4 OR (ended_ms IS NULL OR ended_ms >= swept_before_ms) AND (host_id IS NULL) = (?2 != 3)) ORDER BY p.id",
		"iiii", sweep->process, sweep->resolution, sweep->before_ms, (int64_t)is_coarsest);

	if (!db_step(db, next))
		return false;
	sweep->process = sqlite3_column_int64(next, 0);
	has_expired = sqlite3_column_int(next, 1);
	sqlite3_reset(next);
	if (sweep->resolution < RESOLUTION_COARSEST)
		db_run(db,
		       "DELETE FROM levels WHERE process = ? AND resolution = ? AND start_ms < ?",
		       "iii", sweep->process, sweep->resolution, sweep->before_ms);
	else if (has_expired)
		expiry_remove_process(db, sweep->process);
	else
		expire_last_levels(db, sweep);
	return true;
}

bool expiry_step(struct db *db, struct sweep *sweep)
{
	if (step_series(db, sweep) || step_processes(db, sweep))
		return true;
	if (sweep->resolution == RESOLUTION_COARSEST)
		db_run(db, "DELETE FROM imports WHERE time_ms < ?", "i", sweep->before_ms);
	db_run(db, "UPDATE resolutions SET swept_before_ms = ? WHERE id = ?", "ii",
	       sweep->before_ms, sweep->resolution);
	return false;
}

/* A sum stays for as long as a series that it sums does. */
static void remove_unused_series(struct db *db, enum series_kind kind)
{
	db_run(db,
	       "DELETE FROM series WHERE kind = ?1"
	       " AND NOT EXISTS (SELECT 1 FROM processes WHERE series = series.id)"
	       " AND NOT EXISTS (SELECT 1 FROM windows"
	       "  WHERE resolution IN (0, 1, 2, 3) AND series = series.id)"
	       " AND NOT EXISTS (SELECT 1 FROM sanitizer_stats"
	       "  WHERE resolution IN (0, 1, 2, 3) AND series = series.id)"
	       " AND NOT EXISTS (SELECT 1 FROM summed_live"
	       "  WHERE resolution IN (0, 1, 2, 4) AND series = series.id)"
	       " AND id NOT IN (SELECT series FROM imports)"
	       " AND (?1 != 2 OR (service, build_id, uid) NOT IN (SELECT service, build_id, uid FROM series WHERE kind = 1))",
	       "i", (int64_t)kind);
}

/* The days hold all that the finer rows do, and outlast them. */
void expiry_remove_orphans(struct db *db)
{
	for (enum series_kind kind = SERIES_LOCAL; kind <= SERIES_SUMMED; kind++)
		remove_unused_series(db, kind);
	db_run(db,
	       "DELETE FROM contexts WHERE id NOT IN ("
	       "SELECT context FROM windows WHERE resolution = 2"
	       " UNION ALL SELECT context FROM sanitizer_stats WHERE resolution = 2"
	       " UNION ALL SELECT context FROM live"
	       " UNION ALL SELECT context FROM processes CROSS JOIN levels"
	       "  WHERE process = processes.id AND resolution IN (2, 3)"
	       " UNION ALL SELECT context FROM summed_live WHERE resolution IN (2, 4)"
	       " UNION ALL SELECT value FROM outbox, json_each(outbox.contexts))",
	       "");
	if (db->error || !sqlite3_changes(db->handle))
		return;
	db_run(db, "DELETE FROM quotas", "");
	db_run(db, "INSERT INTO quotas SELECT uid, count(*) FROM contexts GROUP BY uid", "");
	db_run(db,
	       "DELETE FROM locations"
	       " WHERE id NOT IN (SELECT value FROM contexts, json_each(stack))",
	       "");
	db_run(db, "DELETE FROM frames WHERE location NOT IN (SELECT id FROM locations)", "");
	db_run(db,
	       "DELETE FROM modules"
	       " WHERE NOT EXISTS (SELECT 1 FROM locations WHERE module = modules.id)",
	       "");
}
