/* Resolves the pending locations of one module, and stores their frames. */
#pragma once

#include "daemon/core/daemon.h"
#include "daemon/store/writer.h"

/* Returns 1 after a module, 0 if none is pending, or a negative errno to try again later. */
int lookup_next_module(const struct daemon *daemon, struct db *db, const _Atomic bool *interrupted,
		       int64_t *last_uid);
