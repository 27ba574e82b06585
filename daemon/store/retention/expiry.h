/* Removes stored rows. Every function runs in a write transaction. */
#pragma once

#include "daemon/store/db/resolutions.h"

/* How far the removal of one resolution's expired rows has come. All zeros is the start. */
struct sweep {
	int64_t resolution, before_ms;
	int64_t series, process; /* the last ones that are done */
};

/* Removes a bounded number of rows from before `before_ms`. False once there are none. */
bool expiry_step(struct db *db, struct sweep *sweep);

void expiry_remove_process(struct db *db, int64_t process);

/*
 * Removes the series, contexts, locations, frames and modules that nothing refers to. Afterwards
 * every remembered row id may be wrong.
 */
void expiry_remove_orphans(struct db *db);
