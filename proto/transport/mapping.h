/* A file's bytes, for the parsers, which do no I/O of their own. */
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto/base/cursor.h"

/* Opens for reading without blocking on a FIFO or taking a terminal. */
static inline int mapping_open(const char *path)
{
	return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

/* Empty unless the descriptor is a regular file with content. */
static inline struct slice mapping_of(int fd)
{
	struct stat status;
	void *data;

	if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) || !status.st_size)
		return (struct slice){0};
	data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (data == MAP_FAILED)
		return (struct slice){0};
	return (struct slice){data, (size_t)status.st_size};
}

static inline void mapping_free(struct slice mapping)
{
	if (mapping.size)
		munmap((void *)mapping.data, mapping.size);
}
