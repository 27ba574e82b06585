/*
 * The size that was asked for each block of the allocator underneath, for the statistics: free is
 * not told it, and the allocator knows only what it rounded that up to. No locks are needed, since
 * a block's note lies in bytes of a map that stand for that block alone.
 */
#pragma once

#include "client/runtime/arch/attributes.h"

/* False without memory. */
bool sizes_init(void);

/* Unmaps all notes and keeps no more. There must be no other thread. False if there were none. */
bool sizes_give_up(void);

/* False without memory. */
bool sizes_put(const void *block, size_t size);

/*
 * Returns the size and forgets it. UNKNOWN for a block that was inherited or is not the program's.
 */
int64_t sizes_take(const void *block);
