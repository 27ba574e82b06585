/*
 * Where buffers, tables and histograms get their memory. memory.c uses malloc; the runtime links
 * a version of its own, so that it stays out of the heap that it measures.
 */
#pragma once

#include <stddef.h>

/* Like realloc, given the present size. A new size of 0 frees. NULL leaves the block as it was. */
void *memory_resize(void *block, size_t size, size_t new_size);

static inline void memory_free(void *block, size_t size)
{
	if (block)
		memory_resize(block, size, 0);
}
