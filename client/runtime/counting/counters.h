/* The access counters of a tracked block. Such a block occupies whole cache lines. */
#pragma once

#include "client/runtime/counting/shadow.h"

/* Maps the counters, once. Instrumented code cannot run without them, so failure is fatal. */
void counters_map(void);

/* The runtime's own copies and fills, which libmemprofd_rt_libc must not count. */
void *uncounted_move(void *to, const void *from, size_t size);
void *uncounted_fill(void *start, int byte, size_t size);

/* Zeroes memory. For a large range the kernel drops the pages instead, so none become resident. */
void uncounted_zero(void *start, size_t size);

uint64_t counters_sum_words(const void *block, size_t size);

static ALWAYS_INLINE void counters_clear(const void *block, size_t size)
{
	uint64_t *counters = line_counter(block);

	if (LIKELY(size <= 2 * LINE_BYTES))
		counters[0] = counters[size > LINE_BYTES] = 0;
	else
		uncounted_zero(counters, howmany(size, LINE_BYTES) * sizeof *counters);
}

static inline const uint8_t *counters_of_words(const void *block)
{
	return word_counter(block);
}

static ALWAYS_INLINE uint64_t counters_sum(const void *block, size_t size)
{
	const uint64_t *counters = line_counter(block);
	uint64_t sum = 0;

	if (UNLIKELY(__memprofd_counts_words))
		return counters_sum_words(block, size);
	for (size_t i = 0; i * LINE_BYTES < size; i++)
		sum += counters[i];
	return sum;
}
