#include "daemon/store/retention.h"

#include "daemon/store/resolutions.h"

static const int64_t kept_ms[RESOLUTION_COUNT] = {6 * HOUR_MS, 7 * DAY_MS, 365 * DAY_MS};

static void expire_before(struct db *db, int64_t resolution, int64_t time_ms)
{
	db_run(db,
	       "UPDATE resolutions SET complete_since_ms = max(complete_since_ms, ?2) WHERE id = "
	       "?1",
	       "ii", resolution, time_ms);
	db_run(db,
	       "DELETE FROM windows WHERE resolution = ?1 AND series IN (SELECT id FROM series) "
	       "AND start_ms < ?2",
	       "ii", resolution, time_ms);
	db_run(db,
	       "DELETE FROM sanitizer_stats WHERE resolution = ?1"
	       " AND series IN (SELECT id FROM series) AND start_ms < ?2",
	       "ii", resolution, time_ms);
	if (resolution == RESOLUTION_COARSEST)
		db_run(db, "DELETE FROM imports WHERE time_ms < ?", "i", time_ms);
	/* A level holds until it changes, so of the coarsest rows each context's last one stays. */
	db_run(db,
	       "DELETE FROM levels WHERE process IN (SELECT id FROM processes WHERE started_ms < "
	       "?2 + ?4)"
	       " AND resolution = ?1 AND start_ms < ?2 AND (NOT ?3 OR live_objects = 0 OR EXISTS ("
	       "SELECT 1 FROM levels later WHERE later.process = levels.process AND "
	       "later.resolution = ?1"
	       " AND later.start_ms > levels.start_ms AND later.start_ms < ?2 AND later.context = "
	       "levels.context))",
	       "iiii", resolution, time_ms, (int64_t)(resolution == RESOLUTION_COARSEST), DAY_MS);
}

void retention_set_window(struct db *db, int64_t window_ms)
{
	struct resolution resolutions[RESOLUTION_COUNT];
	int64_t old_ms, last_ms;

	resolutions_read(db, resolutions);
	old_ms = resolutions[RESOLUTION_FINEST].span_ms;
	if (old_ms == window_ms)
		return;
	last_ms = db_integer(
		db, db_query(db, "SELECT max(start_ms) FROM windows WHERE resolution = 0", ""),
		-old_ms);
	last_ms = MAX(last_ms,
		      db_integer(db, db_query(db, "SELECT max(reported_ms) FROM processes", ""),
				 -old_ms));
	last_ms = MAX(last_ms, db_integer(db, db_query(db, "SELECT max(time_ms) FROM imports", ""),
					  -old_ms));
	expire_before(db, RESOLUTION_FINEST, last_ms + old_ms);
	db_run(db, "UPDATE resolutions SET span_ms = ? WHERE id = 0", "i", window_ms);
}

static void expire_processes(struct db *db, int64_t time_ms)
{
	db_run(db,
	       "DELETE FROM live WHERE process IN (SELECT id FROM processes WHERE ended_ms < ?)",
	       "i", time_ms);
	db_run(db,
	       "DELETE FROM levels WHERE process IN (SELECT id FROM processes WHERE ended_ms < ?)",
	       "i", time_ms);
	db_run(db,
	       "DELETE FROM allocator_stats WHERE process IN (SELECT id FROM processes WHERE ended_ms < ?)",
	       "i", time_ms);
	db_run(db, "DELETE FROM processes WHERE ended_ms < ?", "i", time_ms);
}

void retention_expire(struct db *db, int64_t now_ms)
{
	struct resolution resolutions[RESOLUTION_COUNT];

	resolutions_read(db, resolutions);
	for (int64_t i = 0; i < RESOLUTION_COUNT; i++) {
		/* Whole windows of the next size, so that a range can always end on either kind. */
		int64_t step_ms = resolutions[MIN(i + 1, RESOLUTION_COARSEST)].span_ms;
		int64_t time_ms = window_start(now_ms - kept_ms[i], step_ms);

		if (time_ms <= resolutions[i].complete_since_ms)
			continue;
		expire_before(db, i, time_ms);
		if (i == RESOLUTION_COARSEST)
			expire_processes(db, time_ms);
	}
}
