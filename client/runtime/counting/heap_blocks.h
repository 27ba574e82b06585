/* Tracks the blocks of the runtime's own heap. */
#pragma once

#include "client/runtime/counting/heap.h"

/* Returns NULL if this heap cannot serve the request. The caller then tries the program's
 * allocator. */
void *heap_blocks_allocate(size_t size, size_t alignment, const void *frame_address);
void heap_blocks_free(void *block);

/* Frees the block and allocates it again in place, if the size fits. */
bool heap_blocks_resize(void *block, size_t size, const void *frame_address);

/* The bytes that the program may use. */
size_t heap_blocks_size(const void *block);

/*
 * Collects the threads' streaks on `side`, and then measures every live block into its context,
 * without a lock. A block that is freed in between shows in the next report, never twice in one.
 */
void heap_blocks_survey(unsigned side, bool is_last);
