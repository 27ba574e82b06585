#include "client/runtime/track.h"

#include <errno.h>

#include "client/runtime/settings.h"
#include "proto/util/hash.h"

static COLD void seed_thread(void)
{
	const uint64_t unique[] = {__builtin_ia32_rdtsc(), (uintptr_t)&this_thread,
				   (uint64_t)this_process.pid};

	this_thread.random = hash64(unique, sizeof unique, 0) | 1;
}

/* Sets the next countdown, and returns this block's weight: 0 if it is not a sample after all. */
static uint32_t draw(size_t size)
{
	int64_t mean = settings.hello.schema.sample_bytes;

	if (!mean)
		return 1;
	/* A thread starts with a countdown of 0, which is no reason to pick its first block. */
	if (UNLIKELY(!this_thread.random)) {
		seed_thread();
		this_thread.countdown =
			sampler_distance(&this_thread.random, mean) - sampler_charge(size);
		if (this_thread.countdown >= 0)
			return 0;
	}
	this_thread.countdown = sampler_distance(&this_thread.random, mean);
	return sampler_weight(&this_thread.random, mean, sampler_charge(size));
}

static void record(const void *address, size_t size, uint32_t weight, const void *frame_address)
{
	struct call_stack stack;
	struct context *context;

	unwind(frame_address, &stack);
	context = contexts_find(&stack);
	if (UNLIKELY(!context || !blocks_add(address, size, weight, context)))
		this_process.dropped += weight;
}

void track_allocation(const void *address, size_t size, const void *frame_address)
{
	int saved_errno = errno;
	uint32_t weight;

	this_thread.countdown = 0;
	if (UNLIKELY(this_thread.locked)) {
		this_thread.random = 0;
		return;
	}
	this_thread.locked = true;
	if ((LIKELY(this_process.tracking) || runtime_start()) && (weight = draw(size)) &&
	    address && !this_thread.busy)
		record(address, size, weight, frame_address);
	this_thread.locked = false;
	errno = saved_errno;
}

/* Runs `statement` unless this is a signal handler that interrupted the runtime. */
#define GUARDED(statement)                        \
	do {                                      \
		int saved_errno = errno;          \
		if (UNLIKELY(this_thread.locked)) \
			break;                    \
		this_thread.locked = true;        \
		statement;                        \
		this_thread.locked = false;       \
		errno = saved_errno;              \
	} while (0)

void track_free(const void *address)
{
	if (address)
		GUARDED(blocks_remove(address));
}

bool track_set_aside(const void *address)
{
	bool tracked = false;

	if (address)
		GUARDED(tracked = blocks_set_aside(address));
	return tracked;
}

void track_settle(const void *address, bool freed)
{
	GUARDED(blocks_settle(address, freed));
}
