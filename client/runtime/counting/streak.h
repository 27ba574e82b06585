/*
 * A streak collects one thread's recent allocations and frees at one context, without a lock. It
 * merges blocks as mib_add_block does, in a third of the instructions, but takes only the usual
 * block: one of weight 1 with every field known.
 */
#pragma once

#include "client/runtime/arch/attributes.h"
#include "proto/model/mib.h"

/* Within these limits no sum can overflow. */
#define STREAK_MAX_BLOCKS (1 << 16)
#define STREAK_MAX_ACCESSES (1U << 22)

struct CACHE_LINE_ALIGNED streak {
	uint32_t context; /* its number; 0: none */
	uint32_t allocated;
	int64_t allocated_bytes;
#define X(tag, name, ...) int64_t name;
	MIB_FIELDS(X)
#undef X
	/*
	 * These describe the first block freed, which is compared with the context's previous one.
	 */
	int64_t first_alloc_ms;
	int32_t first_alloc_cpu, first_dealloc_cpu;
};

static inline void streak_empty(struct streak *streak)
{
	streak->context = streak->allocated = 0;
	streak->allocated_bytes = streak->AllocCount = 0;
}

static ALWAYS_INLINE int64_t streak_combine(enum mib_rule rule, int64_t a, int64_t b)
{
	return rule == MIB_SUM	   ? a + b
	       : rule == MIB_LEAST ? MIN(a, b)
	       : rule == MIB_MOST  ? MAX(a, b)
				   : b;
}

/* The block has a weight of 1, known CPUs, a size of 32 bits, and few enough accesses. */
static ALWAYS_INLINE void streak_add_freed(struct streak *streak, const struct mib_block *block)
{
	int64_t lifetime = MAX(block->dealloc_ms - block->alloc_ms, 0);
	/* Dividing 32 bits takes a third of the time of 64. */
	int64_t density = (uint32_t)block->accesses * 100 / MAX((uint32_t)block->size, 1);
	int64_t lifetime_density = lifetime > 1 ? density * 1000 / lifetime : density * 1000;
	struct mib one;

	one.AllocCount = 1;
	one.TotalAccessCount = one.MinAccessCount = one.MaxAccessCount = block->accesses;
	one.TotalSize = one.MinSize = one.MaxSize = block->size;
	one.TotalLifetime = one.MinLifetime = one.MaxLifetime = lifetime;
	one.TotalAccessDensity = one.MinAccessDensity = one.MaxAccessDensity = density;
	one.TotalLifetimeAccessDensity = lifetime_density;
	one.MinLifetimeAccessDensity = one.MaxLifetimeAccessDensity = lifetime_density;
	one.AllocTimestamp = block->alloc_ms;
	one.DeallocTimestamp = block->dealloc_ms;
	one.AllocCpuId = block->alloc_cpu;
	one.DeallocCpuId = block->dealloc_cpu;
	one.NumMigratedCpu = block->alloc_cpu != block->dealloc_cpu;
	one.DataTypeId = 0;
	if (UNLIKELY(!streak->AllocCount)) {
		one.NumLifetimeOverlaps = one.NumSameAllocCpu = one.NumSameDeallocCpu = 0;
#define X(tag, name, ...) streak->name = one.name;
		MIB_FIELDS(X)
#undef X
		streak->first_alloc_ms = block->alloc_ms;
		streak->first_alloc_cpu = (int32_t)block->alloc_cpu;
		streak->first_dealloc_cpu = (int32_t)block->dealloc_cpu;
		return;
	}
	one.NumLifetimeOverlaps = block->alloc_ms < streak->DeallocTimestamp;
	one.NumSameAllocCpu = block->alloc_cpu == streak->AllocCpuId;
	one.NumSameDeallocCpu = block->dealloc_cpu == streak->DeallocCpuId;
#define X(tag, name, bits, rule, needs) \
	streak->name = streak_combine(MIB_##rule, streak->name, one.name);
	MIB_FIELDS(X)
#undef X
}

/* Has the same result as calling mib_add_block for each of the streak's freed blocks. */
static inline void streak_append_freed(struct mib *into, struct mib_chain *chain,
				       const struct streak *streak)
{
	struct mib freed = {0};

	if (!streak->AllocCount)
		return;
#define X(tag, name, ...) freed.name = streak->name;
	MIB_FIELDS(X)
#undef X
	freed.AllocTimestamp = streak->first_alloc_ms;
	freed.AllocCpuId = streak->first_alloc_cpu;
	freed.DeallocCpuId = streak->first_dealloc_cpu;
	mib_follow(chain, &freed);
	freed.AllocTimestamp = streak->AllocTimestamp;
	freed.AllocCpuId = chain->alloc_cpu = streak->AllocCpuId;
	freed.DeallocCpuId = chain->dealloc_cpu = streak->DeallocCpuId;
	mib_append(into, &freed);
}
