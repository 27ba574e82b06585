/* `memprofctl delete`: removes what some series have in a time range. */
#pragma once

#include "daemon/store/read/reader.h"

struct deletion {
	const struct series *series;
	size_t series_count;
	int64_t since_ms, until_ms; /* UNKNOWN for no limit */

	/* The outcome. The range is narrowed to whole stored windows, and may end up empty. */
	int64_t from_ms, to_ms;
	int64_t rows, processes, running_processes;
};

/* A writer_function, for a JOB_REMOVES_ORPHANS. */
void deletion_write(struct db *db, void *deletion);
