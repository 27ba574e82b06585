/*
 * The day on which a row leaves the cluster. A new version of a row must never expire before an
 * older one, or the older one would count again: a process that has exited would be running.
 */
#pragma once

#include "daemon/core/config.h"
#include "daemon/store/db/cluster_tables.h"

/* In days since 1970. `now_ms` must never fall from one call to the next. */
int64_t expiry_day(const struct cluster_keep keeps[RESOLUTION_IDS], const struct row_key *key,
		   int64_t now_ms);

/*
 * Brings one resolution's record up to the settings. Returns true if rows in the cluster now expire
 * too early, and must be sent again.
 *
 * `seen_day` is the latest expiry among the collector's rows in the cluster. It is needed only
 * while `keep_ms` is UNKNOWN, because the first release did not record the settings that it used.
 */
bool expiry_follow_settings(struct cluster_keep *keep, int64_t resolution,
			    const struct config *config, int64_t now_ms, int64_t seen_day);
