/*
 * Stores what the kernel says of a process: as it is now, and in each window in which it changed.
 */
#pragma once

#include "daemon/store/db/resolutions.h"
#include "proto/model/residency.h"

/* A forwarded process has rows by the hour only. */
void residency_write(struct db *db, const struct resolution resolutions[RESOLUTION_IDS],
		     int64_t process, bool is_forwarded, int64_t time_ms,
		     struct residency residency);
