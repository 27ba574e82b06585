#include "daemon/store/retention/old_builds.h"

#include "daemon/store/db/contexts.h"
#include "daemon/store/db/pack_contexts.h"

/* Finding the unused contexts afterwards is slow, so this part of the limit is freed as well. */
#define SPARE_DIVISOR 10

/* Both take the series ?1. The day rows have every context that the finer rows have. */
#define SERIES_LIKE(columns) \
	"SELECT id FROM series WHERE (" columns ") = (SELECT " columns " FROM series WHERE id = ?1)"
#define OF_SERVICE SERIES_LIKE("uid, service, kind")
#define OF_BUILD SERIES_LIKE("uid, service, kind, build_id")
#define DAYS_OF(series) "window_packs WHERE resolution = 2 AND series IN (" series ")"
#define COUNT_CONTEXTS(series)                                                          \
	"SELECT count(DISTINCT value) FROM (" SELECT_CONTEXTS_OF_PACKS(DAYS_OF(series), \
								       "series") ")"

/*
 * One series of each build that can be folded, and whether it is of the service of the series ?1.
 * A build yields to one that came later, or after a day without reports (?2). So two builds that
 * take turns to run do not fold each other again and again.
 */
static const char candidates[] =
	"WITH asker AS (SELECT uid, service, min(id) AS first FROM series WHERE id IN (" OF_BUILD
	"))"
	" SELECT min(s.id), s.service = asker.service FROM asker CROSS JOIN series s"
	" ON s.uid = asker.uid AND s.kind = 0 GROUP BY s.service, s.build_id"
	" HAVING min(s.id) != first"
	" AND NOT max(EXISTS (SELECT 1 FROM processes WHERE series = s.id AND ended_ms IS NULL))"
	" AND max(EXISTS (SELECT 1 FROM window_packs WHERE resolution = 2 AND series = s.id"
	" AND (context != ?3 OR row_count > 1)))"
#define LAST_REPORT                                                                  \
	"max(coalesce((SELECT max(reported_ms) FROM processes WHERE series = s.id)," \
	" (SELECT max(start_ms) + 86400000 FROM window_packs WHERE resolution = 2 AND series = s.id)))"
	" AND (min(s.id) < first OR " LAST_REPORT " < ?2) ORDER BY " LAST_REPORT ", 1";

static int64_t ask(struct db *db, const char *sql, int64_t series)
{
	return db_integer(db, db_query(db, sql, "i", series), 0);
}

void old_builds_choose(struct db *db, const struct shortage *shortage, int64_t max_contexts,
		       int64_t now_ms, struct buf *series)
{
	int64_t uid = ask(db, "SELECT uid FROM series WHERE id = ?", shortage->key);
	int64_t wanted = contexts_count(db, uid) + shortage->stacks - max_contexts +
			 max_contexts / SPARE_DIVISOR;
	bool is_noisy = ask(db, COUNT_CONTEXTS(OF_SERVICE), shortage->key) > max_contexts / 2;
	sqlite3_stmt *build = db_query(db, candidates, "iii", shortage->key, now_ms - DAY_MS,
				       contexts_find(db, uid, contexts_overflow_id()));

	while (wanted > 0 && db_step(db, build)) {
		int64_t first = sqlite3_column_int64(build, 0);

		if (is_noisy && !sqlite3_column_int(build, 1))
			continue;
		wanted -= ask(db, COUNT_CONTEXTS(OF_BUILD), first);
		db_integers(db, db_query(db, OF_BUILD, "i", first), series);
	}
	sqlite3_reset(build);
}
