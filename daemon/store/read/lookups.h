/* What the symbolizer reads from the database. */
#pragma once

#include "daemon/store/db/db.h"

/* Locations of one module that wait for the symbolizer. */
struct pending_module {
	int64_t row, uid;
	char *build_id, *name, *path;
	struct buf locations, addresses; /* int64_t each */
};

/*
 * Users take turns, from the one after `pending->uid`, so one user's slow files hold up no others.
 */
void lookups_read_pending(struct db *db, struct pending_module *pending);
void lookups_free_pending(struct pending_module *pending);

/* A module whose frames a debuginfod server might improve. */
struct lacking_module {
	char *build_id, *name;
	char *lacks; /* the build id to ask for */
};

/* Reads one that these servers are due to be asked for. Its texts stay NULL if there is none. */
void lookups_read_lacking(struct db *db, int64_t servers, int64_t now_ms,
			  struct lacking_module *module);
void lookups_free_lacking(struct lacking_module *module);

/* An UNKNOWN uid means any user. */
bool lookups_have_module(struct db *db, const char *build_id, int64_t uid);

/* Of one build id's locations. */
struct lookup_progress {
	int64_t addresses, resolved, pending;
};

struct lookup_progress lookups_progress(struct db *db, const char *build_id);
