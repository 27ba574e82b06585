/* Resident memory, of one process and summed over several. It belongs to no stack. */
#pragma once

#include "daemon/query/engine/scope.h"

/* What the kernel last said of the process; all UNKNOWN if that was never stored. */
struct residency resident_last(struct reader *reader, const struct process *process);

struct resident_parts {
	int64_t all, anonymous, file, shared, swap;
};

/* Starts as zeros. A process that has no PSS adds its RSS to both. */
struct resident_sum {
	int64_t processes, without_pss;
	struct resident_parts rss, pss;
};

void resident_add(struct resident_sum *sum, const struct residency *residency);

/* One process has its RSS. Several have their PSS, so that pages that they share count once. */
static inline bool resident_uses_pss(const struct resident_sum *sum)
{
	return sum->processes > 1 && sum->without_pss < sum->processes;
}

static inline const struct resident_parts *resident_parts_of(const struct resident_sum *sum)
{
	return resident_uses_pss(sum) ? &sum->pss : &sum->rss;
}

/* Says that a sum counts shared pages more than once, if it may. */
void resident_warn(struct report *report, const struct resident_sum *sum);

/* Of the processes of each service that run at the end of the range, in no particular order. */
typedef void service_resident_visitor(void *argument, const char *service, int64_t bytes);
void resident_by_service(const struct scope *scope, service_resident_visitor *visit,
			 void *argument);
