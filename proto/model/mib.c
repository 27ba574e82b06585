#include "proto/model/mib.h"

#include <string.h>

#include "proto/base/memory.h"

const struct mib_field mib_fields[MIB_FIELD_COUNT] = {
#define X(tag, name, bits, rule, needs) [(tag)-1] = {#name, bits, MIB_##rule, MIB_##needs},
	MIB_FIELDS(X)
#undef X
};

#define X(tag, name, ...)                                                                    \
	_Static_assert(offsetof(struct mib, name) == ((tag)-1) * sizeof(int64_t), "tags in " \
										  "order");
MIB_FIELDS(X)
#undef X

uint32_t mib_fields_known_by(unsigned observations)
{
	uint32_t known = 0;

	for (unsigned i = 0; i < MIB_FIELD_COUNT; i++)
		if (mib_fields[i].needs & observations)
			known |= 1U << i;
	return known;
}

static inline int64_t weigh(int64_t value, int64_t weight)
{
	return value < 0 ? UNKNOWN : saturating_multiply(value, weight);
}

/* value * factor / max(divisor, 1), rounded down. */
static inline int64_t ratio(int64_t value, int64_t factor, int64_t divisor)
{
	unsigned __int128 wide;
	int64_t product;

	if (value < 0)
		return UNKNOWN;
	if (!__builtin_mul_overflow(value, factor, &product))
		return divisor > 1 ? product / divisor : product;
	wide = (unsigned __int128)value * (uint64_t)factor / (uint64_t)MAX(divisor, 1);
	return wide > INT64_MAX ? INT64_MAX : (int64_t)wide;
}

static inline int64_t either_unknown_or(int64_t a, int64_t b, int64_t known)
{
	return (a | b) < 0 ? UNKNOWN : known;
}

static inline void fill(struct mib *mib, const struct mib_block *block)
{
	int64_t weight = block->weight;
	int64_t lifetime = MAX(block->dealloc_ms - block->alloc_ms, 0);
	int64_t density = ratio(block->accesses, 100, block->size);
	int64_t lifetime_density = ratio(density, 1000, lifetime);
	int64_t migrated = either_unknown_or(block->alloc_cpu, block->dealloc_cpu,
					     block->alloc_cpu != block->dealloc_cpu);

	mib->AllocCount = weight;
	mib->TotalAccessCount = weigh(block->accesses, weight);
	mib->MinAccessCount = mib->MaxAccessCount = block->accesses;
	mib->TotalSize = weigh(block->size, weight);
	mib->MinSize = mib->MaxSize = block->size;
	mib->AllocTimestamp = block->alloc_ms;
	mib->DeallocTimestamp = block->dealloc_ms;
	mib->TotalLifetime = weigh(lifetime, weight);
	mib->MinLifetime = mib->MaxLifetime = lifetime;
	mib->AllocCpuId = block->alloc_cpu;
	mib->DeallocCpuId = block->dealloc_cpu;
	mib->NumMigratedCpu = weigh(migrated, weight);
	mib->NumLifetimeOverlaps = block->sampled ? UNKNOWN : 0;
	mib->NumSameAllocCpu = mib->NumSameDeallocCpu = mib->NumLifetimeOverlaps;
	mib->DataTypeId = 0;
	mib->TotalAccessDensity = weigh(density, weight);
	mib->MinAccessDensity = mib->MaxAccessDensity = density;
	mib->TotalLifetimeAccessDensity = weigh(lifetime_density, weight);
	mib->MinLifetimeAccessDensity = mib->MaxLifetimeAccessDensity = lifetime_density;
	mib->reported_ms = 0;
	mib->histogram = NULL;
	mib->buckets = 0;
}

void mib_of_block(struct mib *mib, const struct mib_block *block)
{
	fill(mib, block);
}

/*
 * UNKNOWN is the smallest value as signed and the largest as unsigned, so it wins both min and max.
 */
static inline int64_t combine(enum mib_rule rule, int64_t a, int64_t b)
{
	switch (rule) {
	case MIB_SUM:
		return either_unknown_or(a, b, saturating_add(a, b));
	case MIB_LEAST:
		return MIN(a, b);
	case MIB_MOST:
		return (uint64_t)a > (uint64_t)b ? a : b;
	case MIB_LATEST:
		return b;
	default:
		return a;
	}
}

static inline void count_if(int64_t *counter, int64_t a, int64_t b, bool holds)
{
	*counter = combine(MIB_SUM, *counter, either_unknown_or(a, b, holds));
}

static inline void follow(struct mib_chain *chain, struct mib *next)
{
	if (chain->started) {
		count_if(&next->NumLifetimeOverlaps, next->AllocTimestamp, chain->dealloc_ms,
			 next->AllocTimestamp < chain->dealloc_ms);
		count_if(&next->NumSameAllocCpu, next->AllocCpuId, chain->alloc_cpu,
			 next->AllocCpuId == chain->alloc_cpu);
		count_if(&next->NumSameDeallocCpu, next->DeallocCpuId, chain->dealloc_cpu,
			 next->DeallocCpuId == chain->dealloc_cpu);
	}
	*chain = (struct mib_chain){next->DeallocTimestamp, next->AllocCpuId, next->DeallocCpuId,
				    true};
}

void mib_follow(struct mib_chain *chain, struct mib *next)
{
	if (!mib_is_empty(next))
		follow(chain, next);
}

bool mib_reserve_buckets(struct mib *mib, size_t buckets)
{
	int64_t *grown;

	buckets = MIN(buckets, MIB_MAX_BUCKETS);
	if (buckets <= mib->buckets)
		return true;
	grown = memory_resize(mib->histogram, mib->buckets * sizeof *grown,
			      buckets * sizeof *grown);
	if (!grown)
		return false;
	memset(grown + mib->buckets, 0, (buckets - mib->buckets) * sizeof *grown);
	mib->histogram = grown;
	mib->buckets = buckets;
	return true;
}

static inline bool add_histogram(struct mib *into, const struct mib *from)
{
	if (from->buckets && !mib_reserve_buckets(into, from->buckets))
		return false;
	for (size_t i = 0; i < from->buckets; i++)
		into->histogram[i] = saturating_add(into->histogram[i], from->histogram[i]);
	return true;
}

static inline void append_fields(struct mib *into, const struct mib *from)
{
	if (mib_is_empty(into)) {
#define X(tag, name, ...) into->name = from->name;
		MIB_FIELDS(X)
#undef X
		return;
	}
#define X(tag, name, bits, rule, needs) into->name = combine(MIB_##rule, into->name, from->name);
	MIB_FIELDS(X)
#undef X
}

bool mib_append(struct mib *into, const struct mib *from)
{
	if (mib_is_empty(from))
		return true;
	if (!add_histogram(into, from))
		return false;
	append_fields(into, from);
	into->reported_ms = from->reported_ms;
	return true;
}

void mib_add_block(struct mib *into, struct mib_chain *chain, const struct mib_block *block)
{
	struct mib one;

	fill(&one, block);
	follow(chain, &one);
	append_fields(into, &one);
}

static inline bool depends_on_order(enum mib_rule rule)
{
	return rule == MIB_LATEST || rule == MIB_FIRST;
}

static bool is_later(const struct mib *a, const struct mib *b)
{
	if (a->reported_ms != b->reported_ms)
		return a->reported_ms > b->reported_ms;
#define X(tag, name, bits, rule, needs)                         \
	if (depends_on_order(MIB_##rule) && a->name != b->name) \
		return a->name > b->name;
	MIB_FIELDS(X)
#undef X
	return false;
}

bool mib_merge(struct mib *into, const struct mib *from)
{
	const struct mib *latest;

	if (mib_is_empty(into) || mib_is_empty(from))
		return mib_append(into, from);
	if (!add_histogram(into, from))
		return false;
	latest = is_later(from, into) ? from : into;
#define X(tag, name, bits, rule, needs)                          \
	into->name = depends_on_order(MIB_##rule) ? latest->name \
						  : combine(MIB_##rule, into->name, from->name);
	MIB_FIELDS(X)
#undef X
	into->reported_ms = latest->reported_ms;
	return true;
}

void mib_clear(struct mib *mib)
{
	memory_free(mib->histogram, mib->buckets * sizeof *mib->histogram);
	memset(mib, 0, sizeof *mib);
}
