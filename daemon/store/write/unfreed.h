/*
 * Keeps what ended processes held at their end, summed by series, so that it outlives their rows.
 */
#pragma once

#include "daemon/store/db/resolutions.h"

/*
 * Adds the process's live rows, if it has ended and is not counted yet. `summed_series` is 0 unless
 * a host has forwarded it.
 */
void unfreed_count(struct db *db, const struct resolution resolutions[RESOLUTION_IDS],
		   int64_t process, int64_t summed_series);

/*
 * Undoes that, because a lost process can come back and an exec can fail. Call it before the
 * process's live rows change.
 */
void unfreed_take_back(struct db *db, const struct resolution resolutions[RESOLUTION_IDS],
		       int64_t process, int64_t summed_series);
