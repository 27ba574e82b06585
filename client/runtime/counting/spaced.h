/*
 * Gets blocks of whole cache lines from the program's allocator, so that none shares a counter.
 */
#pragma once

#include "client/runtime/core/allocator.h"

/* Rounded up to whole lines, unless it is too large to be allocated. */
size_t spaced_size(size_t size);

void *spaced_allocate(enum allocation_call call, size_t size, size_t alignment);

/* For realloc: with room to spare, so that growing in small steps does not copy at each. */
void *spaced_allocate_to_grow(size_t size);

/* Whether a block can stay where it is with this size. */
bool spaced_fits(void *block, size_t size);
