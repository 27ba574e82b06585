/* What a report says about one context. */
#pragma once

#include "proto/model/limits.h"
#include "proto/model/memory_kind.h"
#include "proto/model/mib.h"
#include "proto/model/peak.h"

/*
 * A tally is a number of blocks and their bytes. Where blocks are sampled, both are estimates. With
 * w for a sample's weight, their variances are the sums of w(w - 1) and of w(w - 1) * size^2.
 * X(member, type, its column for allocated blocks, its column for live blocks).
 */
#define TALLY_FIELDS(X)                                           \
	X(count, int64, allocs, live_objects)                     \
	X(bytes, int64, alloc_bytes, live_bytes)                  \
	X(samples, int64, samples, samples)                       \
	X(count_variance, double, count_variance, count_variance) \
	X(bytes_variance, double, bytes_variance, bytes_variance)

#define TALLY_COLUMN_COUNT 5
#define TALLY_TYPE_int64 int64_t
#define TALLY_TYPE_double double
#define TALLY_ADD_int64 saturating_add
#define TALLY_ADD_double(a, b) ((a) + (b))

struct tally {
#define X(member, type, ...) TALLY_TYPE_##type member;
	TALLY_FIELDS(X)
#undef X
};

#define CHECK_KIND_COUNT 8

/* How often one of a sanitizer's checks ran (-fsanitize-stats). */
struct checks {
	int64_t kind, count;
};

struct record {
	uint64_t stack;
	struct tally allocated; /* since the last report */
	struct mib freed;	/* since the last report */
	bool has_live;		/* otherwise the level is unchanged */
	struct tally live;
	struct mib held; /* the live blocks, as if they were freed now */
	struct checks checks;
	enum peak_part peak_part; /* a record about a peak has nothing else */
	struct peak peak;
	enum memory_kind memory;
	/* For MEMORY_INHERITED, which has only `live`: the process that allocated the blocks. */
	uint8_t origin[WIRE_PROCESS_ID_SIZE];
};

static inline void tally_add_block(struct tally *tally, int64_t size, int64_t weight)
{
	tally->count = saturating_add(tally->count, weight);
	tally->bytes = saturating_add(tally->bytes, saturating_multiply(size, weight));
	tally->samples++;
	if (weight > 1) {
		double spread = (double)weight * (double)(weight - 1);

		tally->count_variance += spread;
		tally->bytes_variance += spread * (double)size * (double)size;
	}
}

/* `sign` is 1 or -1. Only differences between levels may go below zero. */
static inline void tally_add_signed(struct tally *into, const struct tally *from, int sign)
{
#define X(member, type, ...) into->member = TALLY_ADD_##type(into->member, sign * from->member);
	TALLY_FIELDS(X)
#undef X
}

static inline void tally_add(struct tally *into, const struct tally *from)
{
	tally_add_signed(into, from, 1);
}

static inline bool record_is_empty(const struct record *record)
{
	return !record->allocated.count && mib_is_empty(&record->freed) && !record->has_live;
}

static inline void record_clear(struct record *record)
{
	mib_clear(&record->freed);
	mib_clear(&record->held);
	*record = (struct record){0};
}
