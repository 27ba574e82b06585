/* A process's allocator statistics. They are cumulative, so each report replaces the last. */
#pragma once

#include "proto/base/coder.h"
#include "proto/model/mib.h"

/* X(name). A counter's position is its place on the wire, so new ones go last. */
#define STATS_FIELDS(X)      \
	X(resident_bytes)    \
	X(mallocs)           \
	X(malloced)          \
	X(malloced_overhead) \
	X(frees)             \
	X(freed)             \
	X(real_frees)        \
	X(really_freed)      \
	X(reallocs)          \
	X(realloced)         \
	X(mmaps)             \
	X(mmaped)            \
	X(munmaps)           \
	X(munmaped)          \
	X(malloc_large)

#define STATS_FIELD_COUNT 15

/* Classes 1 to 52; 0 is unused. Larger requests count in malloc_large. */
#define STATS_CLASS_COUNT 53

/* A counter that is not measured is UNKNOWN. */
struct stats {
	union {
		struct {
#define X(name) int64_t name;
			STATS_FIELDS(X)
#undef X
		};
		int64_t field[STATS_FIELD_COUNT];
	};
	size_t class_count; /* 0: not measured */
	int64_t by_class[STATS_CLASS_COUNT];
};

/* What one thread counts of its calls. The statistics follow from the sum over all threads. */
struct call_counts {
	int64_t malloced, malloced_overhead, frees, freed, reallocs, realloced, malloc_large;
	int64_t by_class[STATS_CLASS_COUNT];
};

/* The thread may be counting meanwhile. */
void call_counts_add(struct call_counts *sum, const struct call_counts *counts);

/* What the counts, which may be NULL, do not tell is UNKNOWN. */
struct stats stats_of_calls(const struct call_counts *calls, bool knows_frees, bool knows_overhead);

/* Writes or reads them, for both protocols. A reader skips the counters that it does not know. */
void code_stats(struct coder *coder, struct stats *stats);

#define STATS_LARGEST_CLASSED ((size_t)128 << 10)

/* The largest size in a class: steps of 16 bytes up to 256, then four steps for each doubling. */
static inline int64_t stats_class_size(size_t number)
{
	if (number <= 16)
		return 16 * (int64_t)number;
	return (int64_t)(4 + number % 4) << (number / 4 + 2);
}

/* The numbers go on past STATS_CLASS_COUNT for larger sizes. */
static inline size_t stats_class_of(size_t size)
{
	size_t step_bits;

	if (size <= 256)
		return (size + !size + 15) / 16;
	step_bits = (size_t)(61 - __builtin_clzl(size - 1));
	return 4 * step_bits - 11 + ((size - 1) >> step_bits);
}
