/* Finds each context's latest level among the stored changes of a process. */
#pragma once

#include "daemon/store/db/packs.h"

struct last_level {
	int64_t key; /* the context */
	int64_t changed_ms;
	struct tally live;
};

/* Updates a table of struct last_level with the scan's changes from before a time. */
void last_levels_read(struct db *db, const struct pack_scan *scan, int64_t before_ms,
		      struct table *levels);
