/* Merges figures into the stored minute, hour and day rows, on the writer's thread. */
#pragma once

#include "daemon/store/changes.h"
#include "daemon/store/resolutions.h"

struct window_row {
	int64_t series, time_ms, context;
	const struct window_change *change; /* only its figures are read */
};

/* Whether rows of this size are still written for that time. */
bool windows_are_kept(const struct resolution resolutions[RESOLUTION_COUNT], int64_t resolution,
		      int64_t time_ms);

/* Adds to the rows of every size that is kept. It reorders `rows`, and rounds their times down. */
void windows_add(struct db *db, const struct resolution resolutions[RESOLUTION_COUNT],
		 struct window_row *rows, size_t count);

/*
 * The same for what `source` selects: a context, ALLOCATED_COLUMNS and MIB_COLUMNS. `only` is one
 * resolution, or UNKNOWN for all.
 */
void windows_add_selected(struct db *db, const struct resolution resolutions[RESOLUTION_COUNT],
			  int64_t only, int64_t series, int64_t time_ms, sqlite3_stmt *source);
