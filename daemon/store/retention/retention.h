/*
 * Decides what expires, by age and by size, and removes it in short transactions on the writer's
 * thread. A resolution's `complete_since_ms` moves first, which hides the rows; a sweep follows.
 */
#pragma once

#include "daemon/core/config.h"
#include "daemon/store/retention/shrinking.h"

/* The wall clock, but a step in it is believed only once it has lasted for an hour. */
struct steady_clock {
	int64_t offset_ms; /* of the wall clock from the time since boot */
	int64_t agreed_ms; /* since boot: when the two last agreed */
	int64_t latest_ms; /* the latest time that was believed */
};

struct retention {
	const struct config *config;
	struct steady_clock clock;
	int64_t by_age_ms[RESOLUTION_IDS]; /* the limits that were last applied */
	struct sweep sweep;		   /* of the rows that have passed them */
	struct shrinking shrinking;
	struct table refused; /* struct shortage, for which no old build could be folded */
	int64_t ask_again_ms; /* when those are forgotten */
	bool unfinished;
	bool removed_orphans; /* by the last step */
};

struct retention retention_new(const struct config *config);
void retention_free(struct retention *retention);

/* The time from which the settings keep the rows of each resolution. */
void retention_limits_by_age(const struct config *config, int64_t now_ms,
			     int64_t since_ms[RESOLUTION_IDS]);

/*
 * If the setting `window` has changed, expires the rows of the old size. The hours have their data.
 */
void retention_set_window(struct db *db, int64_t window_ms);

/* Whether the rows in use take more than max-disk. */
bool retention_is_over(const struct retention *retention, struct db *db);

/* Whether retention_step has anything to do. This is cheap. */
bool retention_is_due(struct retention *retention, struct db *db);

/* Works, in a write transaction, until it is done or the monotonic deadline has passed. */
void retention_step(struct retention *retention, struct db *db, int64_t deadline_ms);

/* After a step that was rolled back. */
void retention_start_over(struct retention *retention);

/*
 * Lists the series (int64_t rows) of the old builds that should give way to one of the shortages.
 */
void retention_choose_old_builds(struct retention *retention, struct db *db,
				 const struct table *shortages, struct buf *series);

/* Folds those series and removes their stacks. False if they had none. */
bool retention_fold_old_builds(struct db *db, const struct buf *series);
