/* Stores the peaks of processes: a height for each window, and the stacks of each day's highest. */
#pragma once

#include "daemon/store/db/resolutions.h"
#include "daemon/store/write/items.h"
#include "proto/fleet/delta.h"

/* `changes` is an array of struct peak_change. */
void peaks_write(struct item_writer *items, const struct resolution resolutions[RESOLUTION_IDS],
		 const struct buf *changes);

/* The same for one peak that a host has forwarded. `previous` is the one before it, or NULL. */
void peaks_write_forwarded(struct db *db, const struct resolution resolutions[RESOLUTION_IDS],
			   int64_t process, const struct delta_peak *sent,
			   const struct delta_peak *previous);

/* Stores one of a file's rows: a height, with context 0, or a stack of a day's peak. */
void peaks_restore(struct db *db, const struct resolution resolutions[RESOLUTION_IDS],
		   int64_t process, int64_t context, const struct peak *peak);

/* Removes the peaks that a series' processes had in a range of whole minutes. */
void peaks_remove(struct db *db, int64_t series, int64_t from_ms, int64_t to_ms);
