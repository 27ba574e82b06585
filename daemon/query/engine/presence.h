/* Which series have something in a scope's range, and when. */
#pragma once

#include "daemon/query/engine/scope.h"

struct presence {
	const struct series *series;
	int64_t running;
	int64_t first_ms, last_ms; /* the first start of a process, and the last report */
};

/* By service, and within each the latest first. The caller frees the array. */
struct presence *presence_list(const struct scope *scope, size_t *count);

/* The index after the last one that has the service of the one at `first`. */
size_t presence_service_end(const struct presence *all, size_t count, size_t first);
