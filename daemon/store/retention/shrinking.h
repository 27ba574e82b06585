/*
 * Brings the database back under max-disk. The largest services give up room first, so a noisy
 * service does not evict a quiet one. docs/service.md has the order in which things go.
 */
#pragma once

#include "daemon/store/retention/expiry.h"

/* One attempt to get under the limit, over many transactions. All zeros is none under way. */
struct shrinking {
	bool is_under_way;
	int64_t goal_percent; /* of max-disk; set by the last thing that was given up */

	struct buf shares; /* struct share, one for each service */
	size_t counted;	   /* how many of the shares have been measured */

	int pass;	    /* enum pass */
	int64_t high_water; /* in this round, each service gives up what it has above this */
	size_t giving;	    /* the index of the share that the round has come to */

	/* What that service is giving up at the moment. */
	struct buf listed; /* int64_t rows of processes or series, the next one last */
	struct sweep sweep;
	bool is_sweeping;

	int64_t freed_since_orphans; /* bytes of rows that may have left their stacks unused */
	bool removed_orphans;	     /* for the caller to clear */
};

/* Does a bounded amount of work in a write transaction. False if there is none to do. */
bool shrinking_step(struct shrinking *shrinking, struct db *db, int64_t max_disk, int64_t now_ms);

/* Ends the attempt. The next step starts a new one if the database is over its limit. */
void shrinking_reset(struct shrinking *shrinking);
