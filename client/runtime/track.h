/* What every allocation function does around the allocator's own work. */
#pragma once

#include "client/runtime/blocks.h"
#include "client/runtime/sampler.h"

/* Counts the request. If this is true, pass its result to track_allocation. */
static ALWAYS_INLINE bool track_is_due(size_t size)
{
	return UNLIKELY((this_thread.countdown -= sampler_charge(size)) < 0);
}

/* `address` may be NULL. The frame is the caller's own: unwinding starts above it. */
void track_allocation(const void *address, size_t size, const void *frame_address);

/*
 * Call these only where blocks_may_hold is true. They are blocks.h's, made safe to call anywhere.
 */
void track_free(const void *address);
bool track_set_aside(const void *address);
void track_settle(const void *address, bool freed);

/* An allocator may build one function from another, as calloc from malloc. That must count once. */
#define UNTRACKED(call)                            \
	({                                         \
		bool was_busy_ = this_thread.busy; \
		void *result_;                     \
		this_thread.busy = true;           \
		result_ = (call);                  \
		this_thread.busy = was_busy_;      \
		result_;                           \
	})

/* Evaluates `call`, an allocation of `size` bytes that is due, and tracks its result. */
#define SAMPLED(size, call)                                                 \
	({                                                                  \
		void *block_;                                               \
		this_thread.countdown = INT64_MAX;                          \
		block_ = UNTRACKED(call);                                   \
		track_allocation(block_, size, __builtin_frame_address(0)); \
		block_;                                                     \
	})

#define TRACKED(size, call) (track_is_due(size) ? SAMPLED(size, call) : UNTRACKED(call))
