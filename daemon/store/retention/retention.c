#include "daemon/store/retention/retention.h"

#include "daemon/core/counters.h"
#include "daemon/core/log.h"
#include "daemon/store/write/unsent.h"
#include "proto/base/clock.h"
#include "proto/model/mib.h"

#define CLOCK_SLACK_MS MINUTE_MS
#define CLOCK_PROBATION_MS HOUR_MS
/* Of the time that a resolution covers, this part goes at once when room is needed. */
#define SHRINK_DIVISOR 16
#define KEEP_FREE_BYTES (4 * MEBIBYTE)
#define VACUUM_STEP "PRAGMA incremental_vacuum(256)"

/* Coarser rows free more when they must go, so that finer ones have room again. */
static const struct {
	int64_t resolution, percent; /* of max-disk, to shrink to */
	const char *name;
} turns[RESOLUTION_IDS] = {
	{RESOLUTION_BY_HOST, 90, "hours by host"},
	{RESOLUTION_FINEST, 90, "minutes"},
	{RESOLUTION_HOUR, 80, "hours"},
	{RESOLUTION_COARSEST, 70, "days"},
};

struct retention retention_new(const struct config *config)
{
	int64_t boot_ms = clock_ms(CLOCK_BOOTTIME), now_ms = wall_ms();

	return (struct retention){.config = config,
				  .clock = {now_ms - boot_ms, boot_ms, now_ms},
				  .shrinking = UNKNOWN,
				  .unfinished = true};
}

/* Otherwise a clock that is a year ahead for a moment would expire everything. */
static int64_t steady_now_ms(struct steady_clock *clock)
{
	int64_t boot_ms = clock_ms(CLOCK_BOOTTIME), now_ms = wall_ms();
	int64_t step_ms = now_ms - boot_ms - clock->offset_ms;
	bool is_return = step_ms > 0 && now_ms <= clock->latest_ms;

	if ((step_ms > -CLOCK_SLACK_MS && step_ms < CLOCK_SLACK_MS) || is_return ||
	    boot_ms - clock->agreed_ms >= CLOCK_PROBATION_MS) {
		clock->offset_ms += step_ms;
		clock->agreed_ms = boot_ms;
	}
	clock->latest_ms = MAX(clock->latest_ms, boot_ms + clock->offset_ms);
	return boot_ms + clock->offset_ms;
}

/* Whole windows of the next size, so that a range can always end on either kind. */
void retention_limits_by_age(const struct config *config, int64_t now_ms,
			     int64_t since_ms[RESOLUTION_IDS])
{
	since_ms[2] = window_start(MAX(now_ms - config->keep_days_ms, 0), DAY_MS);
	since_ms[1] = MAX(window_start(now_ms - config->keep_hours_ms, DAY_MS), since_ms[2]);
	since_ms[0] = MAX(window_start(now_ms - config->keep_minutes_ms, HOUR_MS), since_ms[1]);
	since_ms[RESOLUTION_BY_HOST] =
		MAX(window_start(now_ms - config->keep_hosts_ms, HOUR_MS), since_ms[2]);
}

/* Rows stay until ClickHouse has them, and the days keep the contexts of all other rows. */
static int64_t held_since_ms(struct db *db, int64_t resolution)
{
	int64_t since_ms = unsent_oldest_ms(db, resolution);

	for (int64_t i = 0; resolution == RESOLUTION_COARSEST && i < RESOLUTION_IDS; i++)
		since_ms = MIN(since_ms, window_start(unsent_oldest_ms(db, i), DAY_MS));
	return since_ms;
}

static void limits_by_age(const struct config *config, struct db *db, int64_t now_ms,
			  int64_t since_ms[RESOLUTION_IDS])
{
	retention_limits_by_age(config, now_ms, since_ms);
	for (int64_t i = 0; i < RESOLUTION_IDS; i++)
		since_ms[i] = MIN(since_ms[i], held_since_ms(db, i));
}

/* Fine rows can all go; today's must stay, since new data has nowhere else to be. */
static int64_t furthest_limit_ms(const struct resolution *resolutions, int64_t resolution,
				 int64_t now_ms)
{
	int64_t span_ms = resolutions[resolution].span_ms;

	return window_start(now_ms, span_ms) + (resolution == RESOLUTION_COARSEST ? 0 : span_ms);
}

static void set_limit(struct db *db, int64_t resolution, int64_t since_ms)
{
	db_run(db,
	       "UPDATE resolutions SET complete_since_ms = ?2,"
	       " swept_before_ms = min(swept_before_ms, ?2)"
	       " WHERE id = ?1 AND complete_since_ms != ?2",
	       "ii", resolution, since_ms);
}

void retention_set_window(struct db *db, int64_t window_ms)
{
	struct resolution resolutions[RESOLUTION_IDS];
	const struct resolution *old = &resolutions[RESOLUTION_FINEST];
	int64_t last_ms;

	resolutions_read(db, resolutions);
	if (old->span_ms == window_ms)
		return;
	last_ms = db_integer(
		db,
		db_query(db,
			 "SELECT max(last) FROM (SELECT max(reported_ms) AS last FROM processes"
			 " UNION ALL SELECT max(time_ms) FROM imports"
			 " UNION ALL SELECT max(start_ms) FROM windows WHERE resolution = 0)",
			 ""),
		-old->span_ms);
	set_limit(db, RESOLUTION_FINEST, MAX(old->complete_since_ms, last_ms + old->span_ms));
	db_run(db, "UPDATE resolutions SET span_ms = ? WHERE id = 0", "i", window_ms);
}

/* A limit that lies in the future is what a wrong clock has left. */
static void apply_ages(struct retention *retention, struct db *db, int64_t now_ms)
{
	struct resolution resolutions[RESOLUTION_IDS];

	resolutions_read(db, resolutions);
	limits_by_age(retention->config, db, now_ms, retention->by_age_ms);
	for (int64_t i = 0; i < RESOLUTION_IDS; i++)
		set_limit(db, i,
			  MIN(MAX(resolutions[i].complete_since_ms, retention->by_age_ms[i]),
			      furthest_limit_ms(resolutions, i, now_ms)));
}

struct space {
	int64_t used, free;
};

static struct space measure(struct db *db)
{
	int64_t page = db_integer(db, db_query(db, "PRAGMA page_size", ""), 0);
	int64_t all = db_integer(db, db_query(db, "PRAGMA page_count", ""), 0);
	int64_t unused = db_integer(db, db_query(db, "PRAGMA freelist_count", ""), 0);

	return (struct space){(all - unused) * page, unused * page};
}

bool retention_is_over(const struct retention *retention, struct db *db)
{
	return measure(db).used > retention->config->max_disk;
}

/* Some free pages stay, since new rows will need them. */
static bool has_pages_to_return(const struct retention *retention, struct space space)
{
	return space.free && (space.used + space.free > retention->config->max_disk ||
			      space.free > MAX(space.used / 2, KEEP_FREE_BYTES));
}

bool retention_is_due(struct retention *retention, struct db *db)
{
	int64_t by_age_ms[RESOLUTION_IDS];
	struct space space = measure(db);

	limits_by_age(retention->config, db, steady_now_ms(&retention->clock), by_age_ms);
	return retention->unfinished || space.used > retention->config->max_disk ||
	       has_pages_to_return(retention, space) ||
	       memcmp(by_age_ms, retention->by_age_ms, sizeof by_age_ms) != 0;
}

/* The finest first, so that no fine row outlasts the context that it refers to. */
static bool sweep_some(struct retention *retention, struct db *db, int64_t deadline_ms)
{
	struct sweep *sweep = &retention->sweep, due = {0};
	sqlite3_stmt *row =
		db_query(db,
			 "SELECT id, complete_since_ms FROM resolutions"
			 " WHERE swept_before_ms < complete_since_ms ORDER BY span_ms, id",
			 "");

	if (!db_step(db, row))
		return false;
	due.resolution = sqlite3_column_int64(row, 0);
	due.before_ms = sqlite3_column_int64(row, 1);
	sqlite3_reset(row);
	if (sweep->resolution != due.resolution || sweep->before_ms != due.before_ms)
		*sweep = due;
	while (expiry_step(db, sweep))
		if (monotonic_ms() >= deadline_ms)
			return true;
	if (sweep->resolution == RESOLUTION_COARSEST) {
		expiry_remove_orphans(db);
		retention->removed_orphans = true;
	}
	*sweep = (struct sweep){0};
	return true;
}

/* False if the resolution has nothing more to give after this. */
static bool give_up_oldest(struct db *db, int64_t turn, int64_t now_ms)
{
	int64_t resolution = turns[turn].resolution;
	struct resolution resolutions[RESOLUTION_IDS];
	const struct resolution *kept = &resolutions[resolution];
	int64_t furthest_ms, oldest_ms, step_ms;

	resolutions_read(db, resolutions);
	furthest_ms = MIN(furthest_limit_ms(resolutions, resolution, now_ms),
			  held_since_ms(db, resolution));
	if (kept->complete_since_ms >= furthest_ms)
		return false;
	oldest_ms =
		db_integer(db,
			   db_query(db,
				    "SELECT min((SELECT min(start_ms) FROM windows"
				    " WHERE resolution = ? AND series = series.id)) FROM series",
				    "i", resolution),
			   kept->complete_since_ms);
	oldest_ms = MAX(oldest_ms, kept->complete_since_ms);
	step_ms = MAX((furthest_ms - oldest_ms) / SHRINK_DIVISOR, 0) + kept->span_ms;
	set_limit(db, resolution,
		  MIN(window_start(oldest_ms + step_ms, kept->span_ms), furthest_ms));
	counters.limit_disk++;
	log_limited("the database has reached max-disk; removing its oldest %s", turns[turn].name);
	return oldest_ms + step_ms < furthest_ms;
}

static bool shrink_some(struct retention *retention, struct db *db, int64_t now_ms)
{
	int64_t used = measure(db).used, most = retention->config->max_disk;

	/* Only a collector has rows for the first turn. */
	if (retention->shrinking == UNKNOWN && used > most)
		retention->shrinking = !db_integer(db, db_query(db, "SELECT 1 FROM hosts", ""), 0);
	if (retention->shrinking == UNKNOWN)
		return false;
	if (retention->shrinking == RESOLUTION_IDS ||
	    used <= most / 100 * turns[retention->shrinking - retention->gave_last].percent) {
		retention->shrinking = UNKNOWN;
		retention->gave_last = false;
		return false;
	}
	retention->gave_last = !give_up_oldest(db, retention->shrinking, now_ms);
	retention->shrinking += retention->gave_last;
	return true;
}

static bool vacuum_some(const struct retention *retention, struct db *db)
{
	struct space before = measure(db);

	if (!has_pages_to_return(retention, before))
		return false;
	db_script(db, VACUUM_STEP);
	return measure(db).free < before.free;
}

void retention_step(struct retention *retention, struct db *db, int64_t deadline_ms)
{
	int64_t now_ms = steady_now_ms(&retention->clock);

	retention->removed_orphans = false;
	apply_ages(retention, db, now_ms);
	do
		retention->unfinished = sweep_some(retention, db, deadline_ms) ||
					shrink_some(retention, db, now_ms) ||
					vacuum_some(retention, db);
	while (retention->unfinished && !db->error && monotonic_ms() < deadline_ms);
}

void retention_start_over(struct retention *retention)
{
	retention->sweep = (struct sweep){0};
	retention->shrinking = UNKNOWN;
	retention->gave_last = false;
	retention->unfinished = true;
}
