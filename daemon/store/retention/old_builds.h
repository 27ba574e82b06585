/* Makes room under max-contexts for a new build, by folding the builds that ran longest ago. */
#pragma once

#include "daemon/store/db/db.h"

/*
 * Appends the rows of the series (int64_t) whose stacks should go. A build keeps its stacks while
 * it has a running process. A service that has over half of max-contexts gets only its own.
 */
void old_builds_choose(struct db *db, const struct shortage *shortage, int64_t max_contexts,
		       int64_t now_ms, struct buf *series);
