/* The access counters, as code compiled with -fmemory-profile addresses them. */
#pragma once

#include "client/runtime/arch/attributes.h"

/* There is one 64-bit counter per cache line. A histogram build has one byte per word instead. */
#define LINE_BYTES ((size_t)64)
#define WORD_BYTES ((size_t)8)

/* 0 until __memprof_init has run. */
EXPORT extern uintptr_t __memprof_shadow_memory_dynamic_address;

/*
 * libmemprofd_rt_libc reads these. One of them is set once the runtime has found instrumented code.
 */
EXPORT extern uint64_t *__memprofd_line_counters;
EXPORT extern bool __memprofd_counts_words;

static ALWAYS_INLINE uint64_t *line_counter(const void *address)
{
	return (uint64_t *)__memprof_shadow_memory_dynamic_address +
	       (uintptr_t)address / LINE_BYTES;
}

static ALWAYS_INLINE uint8_t *word_counter(const void *address)
{
	return (uint8_t *)__memprof_shadow_memory_dynamic_address + (uintptr_t)address / WORD_BYTES;
}

static ALWAYS_INLINE void count_word(uint8_t *counter)
{
	if (*counter < UINT8_MAX)
		++*counter;
}

/*
 * Counts one access per 8 bytes, as LLVM does. A range lies within one block, and a block's
 * counters are only read as a sum, so the whole count can go to the range's first counter.
 */
static ALWAYS_INLINE void count_range(const void *start, size_t size)
{
	size_t words = howmany(size, WORD_BYTES);

	if (UNLIKELY(!size))
		return;
	if (LIKELY(__memprofd_line_counters))
		__memprofd_line_counters[(uintptr_t)start / LINE_BYTES] += words;
	else if (__memprofd_counts_words)
		for (uint8_t *counter = word_counter(start); words--; counter++)
			count_word(counter);
}
