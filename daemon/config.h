/* The daemon's settings, from its command line. */
#pragma once

#include <limits.h>

#include "proto/util/problem.h"

struct config {
	char state_dir[PATH_MAX];
	char runtime_dir[PATH_MAX];
	char host[1024];
	int64_t window_ms;
	int64_t symbol_timeout_ms, symbol_memory, symbol_quota;
};

/* Exits after --help or --version. Returns 0, or -EINVAL for wrong usage. */
int config_read(struct config *config, int argc, char **argv, struct problem *problem);
