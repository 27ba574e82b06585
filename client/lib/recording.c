/* libmemprofd: merges blocks and MIBs into the next report. */
#include <errno.h>
#include <sched.h>

#include "client/lib/profile.h"
#include "proto/base/clock.h"

#define MAX_LIVE_BLOCKS (1U << 22)

_Static_assert(MEMPROFD_MAX_LIFETIME_ACCESS_DENSITY == MIB_FIELD_COUNT, "a tag for each field");

static struct site *find_site(struct memprofd *profile, uint32_t stack)
{
	if (!stack || stack > BUF_COUNT(&profile->sites, struct site))
		return NULL;
	return &BUF_ITEMS(&profile->sites, struct site)[stack - 1];
}

static struct live_block *find_block(struct memprofd *profile, const void *address)
{
	uintptr_t key = (uintptr_t)address;

	return table_find(&profile->blocks, &key);
}

static void retire(struct memprofd *profile, struct live_block *block)
{
	struct site *site = find_site(profile, block->stack);
	struct mib_block measured = profile_measure(profile, block, monotonic_ms());

	mib_add_block(&site->pending.freed, &site->chain, &measured);
	table_remove(&profile->blocks, block);
}

static int add_block(struct memprofd *profile, uint32_t stack, const void *address, int64_t size)
{
	struct live_block *block = find_block(profile, address);
	struct site *site = find_site(profile, stack);
	uintptr_t key = (uintptr_t)address;
	bool full;

	if (!site)
		return -EINVAL;
	if (block)
		retire(profile, block);
	full = profile->blocks.count == MAX_LIVE_BLOCKS;
	if (full || !(block = table_insert(&profile->blocks, &key, NULL))) {
		profile->dropped++;
		return full ? -ENOSPC : -ENOMEM;
	}
	*block = (struct live_block){key, stack, sched_getcpu(), size, monotonic_ms(), 0};
	tally_add_block(&site->pending.allocated, size, 1);
	return 0;
}

int memprofd_record_alloc(struct memprofd *profile, uint32_t stack, const void *address,
			  uint64_t size)
{
	pthread_mutex_lock(&profile->lock);
	return profile_unlock(profile, add_block(profile, stack, address, saturate(size)));
}

int memprofd_record_accesses(struct memprofd *profile, const void *address, uint64_t count)
{
	struct live_block *block;

	if (!(profile->flags & MEMPROFD_ACCESSES))
		return -EINVAL;
	pthread_mutex_lock(&profile->lock);
	if ((block = find_block(profile, address)))
		block->accesses = saturating_add(block->accesses, saturate(count));
	return profile_unlock(profile, block ? 0 : -ENOENT);
}

int memprofd_record_free(struct memprofd *profile, const void *address)
{
	struct live_block *block;

	pthread_mutex_lock(&profile->lock);
	if ((block = find_block(profile, address)))
		retire(profile, block);
	return profile_unlock(profile, block ? 0 : -ENOENT);
}

static int read_fields(const struct memprofd *profile, const struct memprofd_field *fields,
		       size_t count, struct mib *mib)
{
	uint32_t allowed = wire_schema_fields(&profile->stream.schema);

	for (size_t i = 0; i < MIB_FIELD_COUNT; i++)
		mib->field[i] = UNKNOWN;
	for (size_t i = 0; i < count; i++) {
		unsigned index = (unsigned)fields[i].tag - 1;

		if (index >= MIB_FIELD_COUNT || !(allowed & 1U << index) ||
		    mib->field[index] != UNKNOWN)
			return -EINVAL;
		mib->field[index] = saturate(fields[i].value);
	}
	return mib->AllocCount > 0 && mib->TotalSize != UNKNOWN ? 0 : -EINVAL;
}

static int add_mib(struct site *site, struct mib *mib)
{
	struct tally allocated = {mib->AllocCount, mib->TotalSize, mib->AllocCount, 0, 0};

	if (!site)
		return -EINVAL;
	if (!mib_reserve_buckets(&site->pending.freed, mib->buckets))
		return -ENOMEM;
	mib_follow(&site->chain, mib);
	mib_append(&site->pending.freed, mib);
	tally_add(&site->pending.allocated, &allocated);
	return 0;
}

int memprofd_record_mib(struct memprofd *profile, uint32_t stack,
			const struct memprofd_field *fields, size_t field_count,
			const uint64_t *histogram, size_t buckets)
{
	int64_t counts[MIB_MAX_BUCKETS];
	struct mib mib = {.histogram = counts, .buckets = MIN(buckets, MIB_MAX_BUCKETS)};

	if (read_fields(profile, fields, field_count, &mib) < 0 ||
	    (buckets && !(profile->flags & MEMPROFD_HISTOGRAMS)))
		return -EINVAL;
	for (size_t i = 0; i < mib.buckets; i++)
		counts[i] = saturate(histogram[i]);
	pthread_mutex_lock(&profile->lock);
	return profile_unlock(profile, add_mib(find_site(profile, stack), &mib));
}
