/* The MemInfoBlock (MIB): statistics of the blocks allocated from one call stack. */
#pragma once

#include "proto/base/base.h"

/*
 * The one declaration of the fields; the struct, merge, codecs, SQL columns and JSON keys follow
 * from it. X(tag, name, bits in LLVM's files, merge rule, what a source must observe to know it).
 */
#define MIB_FIELDS(X)                                        \
	X(1, AllocCount, 32, SUM, BLOCKS)                    \
	X(2, TotalAccessCount, 64, SUM, ACCESSES)            \
	X(3, MinAccessCount, 64, LEAST, ACCESSES)            \
	X(4, MaxAccessCount, 64, MOST, ACCESSES)             \
	X(5, TotalSize, 64, SUM, BLOCKS)                     \
	X(6, MinSize, 32, LEAST, BLOCKS)                     \
	X(7, MaxSize, 32, MOST, BLOCKS)                      \
	X(8, AllocTimestamp, 32, LATEST, BLOCKS)             \
	X(9, DeallocTimestamp, 32, LATEST, BLOCKS)           \
	X(10, TotalLifetime, 64, SUM, BLOCKS)                \
	X(11, MinLifetime, 32, LEAST, BLOCKS)                \
	X(12, MaxLifetime, 32, MOST, BLOCKS)                 \
	X(13, AllocCpuId, 32, LATEST, BLOCKS)                \
	X(14, DeallocCpuId, 32, LATEST, BLOCKS)              \
	X(15, NumMigratedCpu, 32, SUM, BLOCKS)               \
	X(16, NumLifetimeOverlaps, 32, SUM, EVERY_BLOCK)     \
	X(17, NumSameAllocCpu, 32, SUM, EVERY_BLOCK)         \
	X(18, NumSameDeallocCpu, 32, SUM, EVERY_BLOCK)       \
	X(19, DataTypeId, 64, FIRST, BLOCKS)                 \
	X(20, TotalAccessDensity, 64, SUM, ACCESSES)         \
	X(21, MinAccessDensity, 32, LEAST, ACCESSES)         \
	X(22, MaxAccessDensity, 32, MOST, ACCESSES)          \
	X(23, TotalLifetimeAccessDensity, 64, SUM, ACCESSES) \
	X(24, MinLifetimeAccessDensity, 32, LEAST, ACCESSES) \
	X(25, MaxLifetimeAccessDensity, 32, MOST, ACCESSES)

/* X(name): the fields that the metrics and the class need, so that most reports read only these. */
#define MIB_TOTALS(X) \
	X(AllocCount) \
	X(TotalSize) X(TotalLifetime) X(TotalAccessCount) X(TotalLifetimeAccessDensity)

#define MIB_FIELD_COUNT 25
#define MIB_MAX_BUCKETS 512

static inline int64_t add_known(int64_t a, int64_t b)
{
	return a == UNKNOWN || b == UNKNOWN ? UNKNOWN : saturating_add(a, b);
}

enum mib_rule {
	MIB_SUM,
	MIB_LEAST,
	MIB_MOST,
	MIB_LATEST,
	MIB_FIRST,
};

enum mib_observation {
	MIB_BLOCKS = 1,	     /* some blocks' sizes, times and CPUs */
	MIB_EVERY_BLOCK = 2, /* no sampling */
	MIB_ACCESSES = 4,
};

struct mib_field {
	const char *name;
	unsigned llvm_bits;
	enum mib_rule rule;
	enum mib_observation needs;
};

/* Indexed, like mib.field, by tag - 1. */
extern const struct mib_field mib_fields[MIB_FIELD_COUNT];

/* All zeros is the empty MIB: with an AllocCount of 0 no other field means anything. */
struct mib {
	union {
		struct {
#define X(tag, name, ...) int64_t name;
			MIB_FIELDS(X)
#undef X
		};
		int64_t field[MIB_FIELD_COUNT];
	};
	int64_t reported_ms; /* when its latest part was reported; orders mib_merge */
	int64_t *histogram;  /* owned; bucket i counts accesses to bytes 8i to 8i + 7 */
	size_t buckets;
};

/* One allocation, standing for `weight` like it. */
struct mib_block {
	int64_t size;
	int64_t weight;
	int64_t alloc_ms, dealloc_ms;
	int64_t alloc_cpu, dealloc_cpu; /* or UNKNOWN */
	int64_t accesses;		/* or UNKNOWN */
	bool sampled;
};

/* The block that one process freed last at a context. All zeros: none yet. */
struct mib_chain {
	int64_t dealloc_ms, alloc_cpu, dealloc_cpu;
	bool started;
};

static inline bool mib_is_empty(const struct mib *mib)
{
	return mib->AllocCount == 0;
}

/* The fields that these observations give, as a mask with bit (tag - 1) for each. */
uint32_t mib_fields_known_by(unsigned observations);

/* Overwrites *mib, which must own no histogram. */
void mib_of_block(struct mib *mib, const struct mib_block *block);

/*
 * Compares `next` with the process's previous block, and counts the lifetime overlap and the same
 * CPUs as LLVM does.
 */
void mib_follow(struct mib_chain *chain, struct mib *next);

/*
 * The two merges. mib_append takes `from` as the later of two MIBs of one process; mib_merge gives
 * one result in any order. They fail, with *into unchanged, only if its histogram cannot grow.
 */
bool mib_append(struct mib *into, const struct mib *from);
bool mib_merge(struct mib *into, const struct mib *from);

/* mib_of_block, mib_follow and mib_append in one. */
void mib_add_block(struct mib *into, struct mib_chain *chain, const struct mib_block *block);

/* Lengthens the histogram with zeros, to at most MIB_MAX_BUCKETS. */
bool mib_reserve_buckets(struct mib *mib, size_t buckets);

/* Frees the histogram and leaves the MIB empty. */
void mib_clear(struct mib *mib);
