/* The allocator statistics. Each thread counts for itself, and a report adds them up. */
#pragma once

#include "client/runtime/core/allocator.h"
#include "client/runtime/counting/workers.h"

static ALWAYS_INLINE void statistics_count_malloc(struct call_counts *counts, size_t size,
						  size_t overhead)
{
	counts->malloced += (int64_t)size;
	counts->malloced_overhead += (int64_t)overhead;
	if (LIKELY(size <= STATS_LARGEST_CLASSED))
		counts->by_class[stats_class_of(size)]++;
	else
		counts->malloc_large++;
}

static ALWAYS_INLINE void statistics_count_free(struct call_counts *counts, size_t size)
{
	counts->frees++;
	counts->freed += (int64_t)size;
}

/* False without memory. */
bool statistics_init(void);

/* For blocks of the allocator underneath. A free's size is that from sizes_take. */
void statistics_note_block(void *block, size_t size, usable_size_function *usable_size);
void statistics_note_free(int64_t size);
void statistics_note_realloc(size_t size);

/* Blocks have been freed unseen, so the counts of frees are unknown from now on. */
void statistics_miss_frees(void);

void statistics_read(struct stats *stats);

/* To standard error, in the layout of LLVM's runtime. */
void statistics_print(void);
