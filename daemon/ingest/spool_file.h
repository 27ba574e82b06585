/* What becomes of one file in the spool directory. This runs on the spool's thread. */
#pragma once

#include <sys/stat.h>

#include "proto/base/problem.h"

struct spool_file {
	int directory;
	const char *name;
	int fd;
	struct stat status;
	bool has_writer;
};

/*
 * Sends the file over `socket`, which it closes and which may be -1, and waits for the commit.
 * Returns 0, -EAGAIN if the file is not to blame, -ENODATA if it is incomplete, or another errno.
 */
int spool_file_send(const struct spool_file *file, int socket, const _Atomic bool *cancelled,
		    struct problem *problem);

/* Moves it into the subdirectory "rejected", beside a file that gives the reason. */
void spool_file_set_aside(const struct spool_file *file, const char *reason);
