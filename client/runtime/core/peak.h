/*
 * Follows the process's tracked total, and keeps its peaks in the shared table: the height of each
 * short period, and the level of every context at the highest point of each of the last two days.
 *
 * A new peak touches no context. It only takes the next serial number. A context that changes
 * afterwards first saves its level, which is still the one that it had at the peak.
 */
#pragma once

#include "client/runtime/core/contexts.h"

void peak_init(void);

/* Appends the table's entry for peaks, unless it has one. Needs the lock of the contexts. */
bool peak_add_entry(void);

/*
 * Counts a block that is allocated (`sign` 1) or freed (-1). Call it with the context's lock,
 * before the context's figures change.
 */
void peak_count(struct context *context, int sign, size_t size, uint32_t weight, int64_t now_ms);
