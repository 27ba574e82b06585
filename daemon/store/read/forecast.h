/* How far back the stored rows reach, and how far they will. */
#pragma once

#include "daemon/store/db/resolutions.h"

struct reach {
	int64_t oldest_ms;	/* the start of the oldest window of any service, or UNKNOWN */
	int64_t whole_since_ms; /* some service has lost rows from before this; or UNKNOWN */
};

struct reach forecast_reach(struct db *db, int64_t resolution);

/* Roughly how many days fit into max-disk if each is like the last. UNKNOWN without data. */
int64_t forecast_days(struct db *db, int64_t max_disk, int64_t now_ms);
