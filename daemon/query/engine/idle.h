/* idle-bytes. It has rows of its own, which an answer reads if any of its series has them. */
#pragma once

#include "daemon/query/engine/sums.h"
#include "proto/model/idle.h"

/* Whether any of the scope's series was profiled with --idle. */
bool scope_has_idle(const struct scope *scope);

/* The kind of memory that holds the bytes which have been idle for as long as the request asks. */
static inline enum memory_kind idle_kind(const struct request *request)
{
	return MEMORY_IDLE + idle_step_for(request->idle_for_ms);
}

/* That time, rounded up to a stored step. */
static inline int64_t idle_for_ms(const struct request *request)
{
	return idle_steps_ms[idle_step_for(request->idle_for_ms)];
}

/* Adds to the rows and to the total, which have their live figures already. */
void idle_collect(struct sums *sums, const struct buf *contexts);

/* The same figures for one process, at its last report. */
struct figures idle_of_process(struct scope *scope, const struct process *process);
