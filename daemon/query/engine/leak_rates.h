/* How fast each service leaks: the rates that `growth` finds, summed over its running processes. */
#pragma once

#include "daemon/query/engine/scope.h"

struct leak_rate {
	int64_t processes; /* that have run long enough to be judged; with none, the rate is unknown
			    */
	double bytes_per_second, variance;
};

struct service_leak {
	struct hash128 key;
	char *service;
	struct leak_rate kinds[MEMORY_SUMMED_COUNT];
};

/* A table of struct service_leak, for the report's filter. Failures stick to its reader. */
struct table leak_rates_by_service(struct report *report);
void leak_rates_free(struct table *services);

/* NULL if none of the service's running processes can be judged yet. */
const struct service_leak *leak_rates_find(const struct table *services, const char *service);
