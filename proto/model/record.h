/* What a report says about one context. */
#pragma once

#include "proto/model/mib.h"

/* A number of blocks and their bytes. Where they are sampled, both are estimates. */
struct tally {
	int64_t count;
	int64_t bytes;
	int64_t samples;
	double count_variance; /* the sum of w(w - 1) over the samples' weights */
	double bytes_variance; /* the sum of w(w - 1) * size^2, which outgrows 64 bits */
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

static inline void tally_add(struct tally *into, const struct tally *from)
{
	into->count = saturating_add(into->count, from->count);
	into->bytes = saturating_add(into->bytes, from->bytes);
	into->samples = saturating_add(into->samples, from->samples);
	into->count_variance += from->count_variance;
	into->bytes_variance += from->bytes_variance;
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
