/* Source files, read by memprofctl with its user's permissions. The daemon never opens one. */
#pragma once

#include <limits.h>
#include <stdio.h>

#include "proto/base/problem.h"

struct source_file {
	FILE *stream;
	char path[PATH_MAX]; /* where it was found */
	bool is_from_debuginfod;
};

/*
 * Looks under `directory`, if that is not NULL, then at the path itself, and then on the servers of
 * DEBUGINFOD_URLS. `build_id` may be NULL. With true, the caller closes the stream.
 */
bool source_file_open(struct source_file *file, const char *path, const char *build_id,
		      const char *directory, struct problem *problem);
