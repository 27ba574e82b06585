#include "daemon/store/retention/retention.h"

#include "daemon/core/log.h"
#include "daemon/store/retention/folding.h"
#include "daemon/store/retention/old_builds.h"
#include "daemon/store/retention/orphans.h"
#include "daemon/store/retention/sizes.h"
#include "proto/base/clock.h"
#include "proto/model/mib.h"

#define CLOCK_SLACK_MS MINUTE_MS
#define CLOCK_PROBATION_MS HOUR_MS
#define ASK_AGAIN_MS MINUTE_MS
#define KEEP_FREE_BYTES (4 * MEBIBYTE)
#define VACUUM_STEP "PRAGMA incremental_vacuum(256)"

struct retention retention_new(const struct config *config)
{
	int64_t boot_ms = clock_ms(CLOCK_BOOTTIME), now_ms = wall_ms();

	return (struct retention){.config = config,
				  .clock = {now_ms - boot_ms, boot_ms, now_ms},
				  .refused = TABLE_OF(struct shortage),
				  .unfinished = true};
}

/* Ignores a brief step of the clock. A moment of being a year ahead would expire everything. */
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

/* Each limit falls on a window of the next coarser size, so a range can end on either size. */
void retention_limits_by_age(const struct config *config, int64_t now_ms,
			     int64_t since_ms[RESOLUTION_IDS])
{
	since_ms[2] = window_start(MAX(now_ms - config->keep_days_ms, 0), DAY_MS);
	since_ms[1] = MAX(window_start(now_ms - config->keep_hours_ms, DAY_MS), since_ms[2]);
	since_ms[0] = MAX(window_start(now_ms - config->keep_minutes_ms, HOUR_MS), since_ms[1]);
	since_ms[RESOLUTION_BY_HOST] =
		MAX(window_start(now_ms - config->keep_hosts_ms, HOUR_MS), since_ms[2]);
}

static void limits_by_age(const struct config *config, struct db *db, int64_t now_ms,
			  int64_t since_ms[RESOLUTION_IDS])
{
	retention_limits_by_age(config, now_ms, since_ms);
	for (int64_t i = 0; i < RESOLUTION_IDS; i++)
		since_ms[i] = MIN(since_ms[i], expiry_held_since_ms(db, i));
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
			 " UNION ALL SELECT max(start_ms) FROM window_packs WHERE resolution = 0)",
			 ""),
		-old->span_ms);
	expiry_set_limit(db, RESOLUTION_FINEST,
			 MAX(old->complete_since_ms, last_ms + old->span_ms));
	db_run(db, "UPDATE resolutions SET span_ms = ? WHERE id = 0", "i", window_ms);
}

/* A limit in the future was left by a wrong clock, and is moved back. */
static void apply_ages(struct retention *retention, struct db *db, int64_t now_ms)
{
	struct resolution resolutions[RESOLUTION_IDS];

	resolutions_read(db, resolutions);
	limits_by_age(retention->config, db, now_ms, retention->by_age_ms);
	for (int64_t i = 0; i < RESOLUTION_IDS; i++)
		expiry_set_limit(db, i,
				 MIN(MAX(resolutions[i].complete_since_ms, retention->by_age_ms[i]),
				     expiry_furthest_ms(resolutions, i, now_ms)));
	db_run(db, "UPDATE evictions SET before_ms = ?1 WHERE before_ms > ?1", "i",
	       expiry_furthest_ms(resolutions, RESOLUTION_HOUR, now_ms));
}

bool retention_is_over(const struct retention *retention, struct db *db)
{
	return sizes_of_database(db).used > retention->config->max_disk;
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
	struct space space = sizes_of_database(db);

	limits_by_age(retention->config, db, steady_now_ms(&retention->clock), by_age_ms);
	return retention->unfinished || space.used > retention->config->max_disk ||
	       has_pages_to_return(retention, space) ||
	       memcmp(by_age_ms, retention->by_age_ms, sizeof by_age_ms) != 0;
}

/* Sweeps the finest resolution first, so that no fine row outlives its context. */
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
		orphans_remove(db);
		retention->removed_orphans = true;
	}
	*sweep = (struct sweep){0};
	return true;
}

static bool vacuum_some(const struct retention *retention, struct db *db)
{
	struct space before = sizes_of_database(db);

	if (!has_pages_to_return(retention, before))
		return false;
	db_script(db, VACUUM_STEP);
	return sizes_of_database(db).free < before.free;
}

void retention_step(struct retention *retention, struct db *db, int64_t deadline_ms)
{
	int64_t now_ms = steady_now_ms(&retention->clock);

	retention->removed_orphans = retention->shrinking.removed_orphans = false;
	apply_ages(retention, db, now_ms);
	do
		retention->unfinished = sweep_some(retention, db, deadline_ms) ||
					shrinking_step(&retention->shrinking, db,
						       retention->config->max_disk, now_ms) ||
					vacuum_some(retention, db);
	while (retention->unfinished && !db->error && monotonic_ms() < deadline_ms);
	retention->removed_orphans |= retention->shrinking.removed_orphans;
}

void retention_start_over(struct retention *retention)
{
	retention->sweep = (struct sweep){0};
	shrinking_reset(&retention->shrinking);
	retention->unfinished = true;
}

void retention_free(struct retention *retention)
{
	shrinking_reset(&retention->shrinking);
	table_free(&retention->refused);
}

/* Choosing is slow, so a series for which nothing could be folded waits before it asks again. */
void retention_choose_old_builds(struct retention *retention, struct db *db,
				 const struct table *shortages, struct buf *series)
{
	if (monotonic_ms() >= retention->ask_again_ms) {
		table_free(&retention->refused);
		retention->ask_again_ms = monotonic_ms() + ASK_AGAIN_MS;
	}
	TABLE_FOREACH (struct shortage, shortage, shortages) {
		if (table_find(&retention->refused, &shortage->key) || !folding_is_safe(db))
			continue;
		old_builds_choose(db, shortage, retention->config->max_contexts,
				  steady_now_ms(&retention->clock), series);
		if (series->size)
			return;
		table_insert(&retention->refused, &shortage->key, NULL);
	}
}

bool retention_fold_old_builds(struct db *db, const struct buf *series)
{
	bool has_folded = false;

	for (size_t i = 0; i < BUF_COUNT(series, int64_t); i++)
		has_folded |= fold_series(db, BUF_ITEMS(series, int64_t)[i]);
	orphans_remove(db);
	if (has_folded)
		log_limited("a user has reached max-contexts; the stacks of their oldest builds are"
			    " folded into the overflow context");
	return has_folded;
}
