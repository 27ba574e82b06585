/* Files that the build puts into the daemon. */
#pragma once

#include <stddef.h>

struct embedded_file {
	const char *name;
	const char *content; /* with a NUL after its `size` bytes */
	size_t size;
};

/* Each list is sorted by name, and ends with a NULL one. */
extern const struct embedded_file embedded_migrations[];
extern const struct embedded_file embedded_views[];
extern const struct embedded_file embedded_clickhouse[];
extern const struct embedded_file embedded_web[];
