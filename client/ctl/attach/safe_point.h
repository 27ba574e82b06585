/* Finds a moment at which a thread can call into the loader, the allocator and the runtime. */
#pragma once

#include "client/ctl/attach/tracee.h"

/* Stops threads in turn, until one is at such a point or the target's patience is over. */
bool safe_point_await(const struct target *target, struct tracee *tracee, struct problem *problem);

/* Visits every thread, each while it is stopped outside the runtime. */
bool safe_point_visit_all(const struct target *target,
			  void (*visit)(const struct tracee *tracee, void *argument),
			  void *argument, struct problem *problem);
