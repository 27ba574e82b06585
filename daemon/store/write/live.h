/* Stores what processes hold now, and their levels over time, on the writer's thread. */
#pragma once

#include "daemon/store/db/resolutions.h"
#include "daemon/store/db/row_array.h"
#include "daemon/store/write/items.h"

/* `changes` holds struct live_change. The rows of their processes are already written. */
void live_write(struct item_writer *items, const struct resolution resolutions[RESOLUTION_IDS],
		const struct table *changes);
