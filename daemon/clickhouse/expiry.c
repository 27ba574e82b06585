#include "daemon/clickhouse/expiry.h"

#include <assert.h>

#include "proto/model/mib.h"

/* The last day that every release's Date holds. */
#define LAST_DAY 49000
#define SLACK_MS (2 * DAY_MS)

/* Days that are far off are rounded up, since each makes a partition. */
static int64_t day_after(int64_t from_ms, int64_t keep_ms)
{
	int64_t step_days = keep_ms / (32 * DAY_MS) + 1;

	return MIN(roundup((from_ms + keep_ms + SLACK_MS) / DAY_MS, step_days), LAST_DAY);
}

int64_t expiry_day(const struct cluster_keep keeps[RESOLUTION_IDS], const struct row_key *key,
		   int64_t now_ms)
{
	bool has_window = key->resolution >= 0 && key->resolution < RESOLUTION_IDS;
	const struct cluster_keep *keep =
		&keeps[has_window ? key->resolution : RESOLUTION_COARSEST];
	int64_t day;

	assert(keep->keep_ms != UNKNOWN);
	/* A level holds until it changes, however old its window is. */
	if (!has_window || key->table == TABLE_LEVELS || key->table == TABLE_RESIDENCY)
		return MAX(day_after(now_ms + DAY_MS, keep->keep_ms), keep->latest_day);
	day = day_after(key->start_ms, keep->keep_ms);
	return key->start_ms <= keep->changed_ms ? MAX(day, keep->latest_day) : day;
}

bool expiry_follow_settings(struct cluster_keep *keep, int64_t resolution,
			    const struct config *config, int64_t now_ms, int64_t seen_day)
{
	const int64_t settings[] = {config->keep_minutes_ms, config->keep_hours_ms,
				    config->keep_days_ms, config->keep_hosts_ms};
	int64_t old_ms = keep->keep_ms;

	keep->keep_ms = MIN(settings[resolution], settings[RESOLUTION_COARSEST]);
	if (old_ms == UNKNOWN) {
		if (resolution != RESOLUTION_COARSEST ||
		    seen_day <= day_after(now_ms + DAY_MS, keep->keep_ms))
			return false;
		*keep = (struct cluster_keep){keep->keep_ms, now_ms, seen_day};
		return true;
	}
	if (old_ms != keep->keep_ms) {
		keep->changed_ms = now_ms;
		keep->latest_day = MAX(keep->latest_day, day_after(now_ms + DAY_MS, old_ms));
	}
	return keep->keep_ms > old_ms;
}
