/* The daemon that this command has to itself: see proto/transport/private_daemon.h. */
#pragma once

#include "proto/base/problem.h"

/*
 * Each starts it, waits until it is ready, and sets the variable by which this process and its
 * children find a daemon. `base_path` may be NULL.
 */
bool private_start_recording(const char *path, int64_t window_ms, struct problem *problem);
bool private_start_reading(const char *path, const char *base_path, struct problem *problem);

/* Has it save what it has recorded, and waits for its end. True also if none was started. */
bool private_finish(struct problem *problem);

/* The same, but nothing is saved. */
void private_discard(void);
