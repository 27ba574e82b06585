/* Pages that hold only cold blocks, for allocators that have no arenas to choose from. */
#pragma once

#include "proto/base/base.h"

/* A larger block fills most of its pages wherever it lies. */
#define REGION_MAX_BLOCK ((size_t)16 << 10)

extern _Atomic uintptr_t region_start, region_size;

/* Reserves the addresses. Call it once; false if there is no room. */
bool region_reserve(void);

/* NULL if the block is too large or too strictly aligned, or if there is no memory. */
void *region_allocate(size_t size, size_t alignment);
void region_free(void *block);
size_t region_block_size(const void *block);

/* The size is read first, since it is set last. */
static inline bool region_has(const void *block)
{
	uintptr_t size = region_size;

	return (uintptr_t)block - region_start < size;
}
