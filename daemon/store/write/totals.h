/*
 * A process with a shared table reports totals since its start. What is new in them goes to the
 * windows in the same transaction that remembers them, so a total that comes twice counts once.
 */
#pragma once

#include "daemon/store/db/resolutions.h"
#include "daemon/store/write/items.h"

/* `changes` holds struct totals_change, whose processes have their rows already. */
void totals_write(struct item_writer *items, const struct resolution resolutions[RESOLUTION_IDS],
		  const struct buf *changes);

/* For a process that can report no more. */
void totals_forget(struct db *db, int64_t process);

/* For the loop: whether the process has ever reported totals. */
bool totals_exist(struct db *db, const struct process_item *process);
