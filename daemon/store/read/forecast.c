#include "daemon/store/read/forecast.h"

#include "daemon/store/db/evictions.h"
#include "daemon/store/db/twins.h"
#include "proto/model/mib.h"

/* Old days begin to go when they and the last hour take this part of max-disk. */
#define USABLE_SHARE 0.8
/* New builds come now and then, so new stacks are averaged over this many days. */
#define STACK_DAYS 14
/* What a row takes beside its values, and how full SQLite keeps a page. */
#define ROW_OVERHEAD_BYTES 5
#define PAGE_FILL 0.88

/* The rows that a query's FROM clause selects: how many they are, and a sample of them. */
#define ROWS(from) "SELECT count(*) FROM " from, "SELECT t.* FROM " from " LIMIT 200"
#define OF_SERIES(table, condition) \
	"series s CROSS JOIN " table " t WHERE t.series = s.id AND " condition
#define OF_RUNNING(table, condition)    \
	"processes p CROSS JOIN " table \
	" t WHERE p.ended_ms IS NULL AND t.process = p.id AND " condition
#define ON_DAY "resolution = 2 AND start_ms = ?1"
#define FINE_SINCE "resolution IN (0, 1, 3) AND start_ms >= ?1"

struct reach forecast_reach(struct db *db, int64_t resolution)
{
	struct resolution resolutions[RESOLUTION_IDS], whole[RESOLUTION_IDS];
	int64_t oldest_ms;

	resolutions_read(db, resolutions);
	resolutions_read_for(db, (struct service){0}, whole);
	oldest_ms = db_integer(
		db,
		db_query(db,
			 "SELECT min((SELECT min(start_ms) FROM window_packs WHERE resolution = ?"
			 " AND series = series.id AND start_ms >= ?)) FROM series",
			 "ii", resolution, resolutions[resolution].complete_since_ms),
		UNKNOWN);
	return (struct reach){oldest_ms,
			      oldest_ms == UNKNOWN
				      ? UNKNOWN
				      : MAX(oldest_ms, whole[resolution].complete_since_ms)};
}

/* As in SQLite's record format: a byte for the type, and the fewest bytes that hold the value. */
static int value_bytes(sqlite3_stmt *row, int column)
{
	int64_t value;

	if (sqlite3_column_type(row, column) == SQLITE_TEXT ||
	    sqlite3_column_type(row, column) == SQLITE_BLOB)
		return 1 + sqlite3_column_bytes(row, column);
	value = sqlite3_column_int64(row, column);
	return value == 0 || value == 1 ? 1 : 1 + (63 - __builtin_clrsbll(value)) / 8 + 1;
}

/* Both statements may take a time as ?1. */
static double bytes_of(struct db *db, const char *counting, const char *sampling, int64_t time_ms)
{
	double count = (double)db_integer(db, db_query(db, counting, "i", time_ms), 0);
	sqlite3_stmt *row = db_query(db, sampling, "i", time_ms);
	double bytes = 0;
	int sampled = 0;

	for (; db_step(db, row); sampled++)
		for (int i = 0; i < sqlite3_column_count(row); i++)
			bytes += value_bytes(row, i);
	return count > 0 ? count * (bytes / sampled + ROW_OVERHEAD_BYTES) / PAGE_FILL : 0;
}

/* The start of the last day before a time that has data, or UNKNOWN. */
static int64_t last_day_ms(struct db *db, int64_t before_ms)
{
	return db_integer(
		db,
		db_query(db,
			 "SELECT max((SELECT max(start_ms) FROM window_packs WHERE resolution = 2"
			 " AND series = series.id AND start_ms < ?)) FROM series",
			 "i", before_ms),
		UNKNOWN);
}

static double newest_context(struct db *db, int64_t day_ms)
{
	static const char sql[] = "SELECT max((SELECT max(last_context) FROM window_packs"
				  " WHERE series = series.id AND " ON_DAY ")) FROM series";

	return (double)db_integer(db, db_query(db, sql, "i", day_ms), 0);
}

/* The part of all stacks that is new on an average day. Row ids rise, so they tell what is new. */
static double share_of_new_stacks(struct db *db, int64_t day_ms)
{
	int64_t first_ms = forecast_reach(db, RESOLUTION_COARSEST).oldest_ms;
	int64_t earlier_ms = last_day_ms(db, MAX(day_ms - STACK_DAYS * DAY_MS, first_ms) + 1);
	double all =
		(double)db_integer(db, db_query(db, "SELECT sum(contexts) FROM quotas", ""), 0);
	double added = newest_context(db, day_ms) - newest_context(db, earlier_ms);

	return added > 0 && all > 0 ? added / all * DAY_MS / (double)(day_ms - earlier_ms) : 0;
}

/* Even an empty table or index takes a page. */
static double empty_bytes(struct db *db)
{
	static const char sql[] = "SELECT count(*) * page_size FROM sqlite_schema, pragma_page_size"
				  " WHERE rootpage";

	return (double)db_integer(db, db_query(db, sql, ""), 0);
}

int64_t forecast_days(struct db *db, int64_t max_disk, int64_t now_ms)
{
	int64_t today_ms = window_start(now_ms, DAY_MS), day_ms = last_day_ms(db, today_ms);
	double stacks, new_stacks, daily, constant;

	if (day_ms == UNKNOWN)
		day_ms = today_ms;
	/* The factors allow for the indexes. */
	stacks = 1.3 * bytes_of(db, ROWS("contexts t"), 0) +
		 2 * bytes_of(db, ROWS("locations t"), 0) + bytes_of(db, ROWS("frames t"), 0);
	new_stacks = stacks * MIN(share_of_new_stacks(db, day_ms), 1);
	constant = empty_bytes(db) + (new_stacks > 0 ? 0 : stacks);
	daily = bytes_of(db, ROWS(OF_SERIES("unfreed", ON_DAY)), day_ms) +
		bytes_of(db, ROWS(OF_RUNNING("peaks", ON_DAY)), day_ms) +
		bytes_of(db, ROWS(OF_RUNNING("residency", ON_DAY)), day_ms);
	FOREACH_MEMORY (db, KINDS_WITH_WINDOWS) {
		daily += bytes_of(db, ROWS(OF_SERIES("window_packs", ON_DAY)), day_ms);
		constant +=
			bytes_of(db, ROWS(OF_SERIES("window_packs", FINE_SINCE)), now_ms - HOUR_MS);
	}
	FOREACH_MEMORY (db, KINDS_ALL) {
		daily += bytes_of(db, ROWS(OF_SERIES("summed_live", ON_DAY)), day_ms) +
			 bytes_of(db, ROWS(OF_RUNNING("level_packs", ON_DAY)), day_ms);
		constant += bytes_of(db, ROWS(OF_RUNNING("level_packs", FINE_SINCE)),
				     now_ms - HOUR_MS) +
			    bytes_of(db, ROWS(OF_RUNNING("live", "1")), 0);
	}
	if (daily <= 0)
		return UNKNOWN;
	return (int64_t)(MAX(USABLE_SHARE * (double)max_disk - constant, 0) / (daily + new_stacks));
}
