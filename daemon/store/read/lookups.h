/* What the symbolizer reads from the database. */
#pragma once

#include "daemon/store/db/db.h"

/* Locations of one module that wait for the symbolizer. */
struct pending_module {
	int64_t row, uid;
	char *build_id, *name;
	struct buf locations, addresses; /* int64_t each */
};

/* Users take turns, from the one after `pending->uid`, so one user's slow files hold up no others.
 */
void lookups_read_pending(struct db *db, struct pending_module *pending);
void lookups_free_pending(struct pending_module *pending);

/* An UNKNOWN uid means any user. */
bool lookups_have_module(struct db *db, const char *build_id, int64_t uid);

/* Of one build id's locations. */
struct lookup_progress {
	int64_t addresses, resolved, pending;
};

struct lookup_progress lookups_progress(struct db *db, const char *build_id);
