#include "daemon/store/write/unfreed.h"

#include "daemon/store/db/unfreed_rows.h"
#include "daemon/store/write/windows.h"

#define LESS_HELD(member, type, allocated, live) , live = max(unfreed.live - held.live, 0)
/* The live rows of the process ?4, and the row that counts it. */
#define HELD                                                                   \
	"(SELECT context, " LIVE_COLUMNS " FROM live WHERE process = ?4 UNION" \
	" ALL SELECT 0, 1, 0, 0, 0, 0) AS held"

struct ending {
	int64_t process, series, summed_series, time_ms;
};

/* A forwarded process counts by the hour in its own series, and in every resolution in the sum. */
static void run_for_windows(struct db *db, const struct resolution *resolutions, const char *sql,
			    const struct ending *ending)
{
	for (int64_t i = 0; i < (ending->summed_series ? RESOLUTION_IDS : RESOLUTION_COUNT); i++) {
		bool is_summed = ending->summed_series && i != RESOLUTION_BY_HOST;

		if (windows_are_kept(db, resolutions, i, ending->time_ms))
			db_run(db, sql, "iiii", i,
			       is_summed ? ending->summed_series : ending->series,
			       window_start(ending->time_ms, resolutions[i].span_ms),
			       ending->process);
	}
}

void unfreed_count(struct db *db, const struct resolution resolutions[RESOLUTION_IDS],
		   int64_t process, int64_t summed_series)
{
	sqlite3_stmt *row = db_query(db,
				     "UPDATE processes SET unfreed_ms = ended_ms WHERE id = ?"
				     " AND ended_ms IS NOT NULL AND unfreed_ms IS NULL"
				     " RETURNING series, ended_ms",
				     "i", process);
	struct ending ending;

	if (!db_step(db, row))
		return;
	ending = (struct ending){process, db_optional(row, 0), summed_series, db_optional(row, 1)};
	sqlite3_reset(row);
	run_for_windows(db, resolutions,
			INSERT_UNFREED " SELECT ?1, ?2, ?3, context, " LIVE_COLUMNS " FROM " HELD
				       " WHERE true" ADDING_TO_UNFREED,
			&ending);
}

void unfreed_take_back(struct db *db, const struct resolution resolutions[RESOLUTION_IDS],
		       int64_t process, int64_t summed_series)
{
	sqlite3_stmt *row = db_query(db,
				     "SELECT series, unfreed_ms, folded = 1 FROM processes"
				     " WHERE id = ? AND unfreed_ms IS NOT NULL",
				     "i", process);
	struct ending ending;
	int64_t day_ms;
	bool is_folded;

	if (!db_step(db, row))
		return;
	ending = (struct ending){process, db_optional(row, 0), summed_series, db_optional(row, 1)};
	is_folded = db_optional(row, 2);
	sqlite3_reset(row);
	day_ms = window_start(ending.time_ms, DAY_MS);
	/* A folded process no longer knows its stacks, so its day must forget them too. */
	if (is_folded)
		unfreed_fold(db, ending.series, day_ms, day_ms + DAY_MS);
	if (is_folded && summed_series)
		unfreed_fold(db, summed_series, day_ms, day_ms + DAY_MS);
	// clang-format off
	run_for_windows(db, resolutions,
			"UPDATE unfreed SET " FIELD_TEXT_OF(TALLY_FIELDS(LESS_HELD)) " FROM " HELD
			" WHERE resolution = ?1 AND series = ?2 AND start_ms = ?3"
			" AND unfreed.context = held.context",
			&ending);
	// clang-format on
	db_run(db, "UPDATE processes SET unfreed_ms = NULL WHERE id = ?", "i", process);
}
