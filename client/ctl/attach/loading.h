/* Brings into a process what it may be unable to reach by a path, as in a container. */
#pragma once

#include "client/ctl/attach/tracee.h"

/* On success the target has a `runtime`. */
bool loading_load_runtime(struct target *target, struct problem *problem);

/* Gives the process a socket pair, in the first of which a descriptor for the file waits. */
bool loading_lend_file(struct tracee *tracee, const char *path, int32_t channel[2],
		       struct problem *problem);
