/* Merges figures into the stored minute, hour and day rows, on the writer's thread. */
#pragma once

#include "daemon/store/db/packs.h"

/* Whether rows of this size are still written for that time. */
bool windows_are_kept(struct db *db, const struct resolution resolutions[RESOLUTION_IDS],
		      int64_t resolution, int64_t time_ms);

/* Adds to the rows of every size that is kept. It reorders `rows`, and rounds their times down. */
void windows_add(struct db *db, const struct resolution resolutions[RESOLUTION_IDS],
		 struct row_change *rows, size_t count);

/* The same for the hours of forwarded series. */
void windows_add_by_host(struct db *db, const struct resolution resolutions[RESOLUTION_IDS],
			 struct row_change *rows, size_t count);

/* Adds to the sanitizer statistics: to the hours by host, or else to the other resolutions. */
void windows_add_checks(struct db *db, const struct resolution resolutions[RESOLUTION_IDS],
			bool by_host, int64_t series, int64_t time_ms, int64_t context,
			const struct checks *checks);

/* As windows_add, for what `source` selects: a context, ALLOCATED_COLUMNS and MIB_COLUMNS. */
void windows_add_selected(struct db *db, const struct resolution resolutions[RESOLUTION_IDS],
			  int64_t series, int64_t time_ms, sqlite3_stmt *source);
