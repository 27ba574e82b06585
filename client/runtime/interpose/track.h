/* What the allocation functions do when a call cannot go straight to the allocator. */
#pragma once

#include "client/runtime/core/allocator.h"
#include "client/runtime/core/blocks.h"

/* Charges the thread size + 1 bytes. If this is true, the call must go to a function below. */
static ALWAYS_INLINE bool track_is_due(size_t size)
{
	return UNLIKELY(
		!__builtin_add_overflow(this_thread.countdown, ~size, &this_thread.countdown));
}

/* Forgets the distance to the next sample. Distances have no memory, so that adds no bias. */
static ALWAYS_INLINE void track_draw_anew(void)
{
	this_thread.countdown = 0;
	this_thread.has_drawn = false;
}

/* The frame is the caller's own: unwinding starts above it. */
void *track_allocate(enum allocation_call call, size_t size, size_t alignment,
		     const void *frame_address);
void *track_reallocate(void *block, size_t size, const void *frame_address);
void track_free(void *block);

/* This program will not be profiled. */
void track_nothing(void);

/* The functions of these names, whatever else in the process has them. */
void *tracked_malloc(size_t size);
void *tracked_memalign(size_t alignment, size_t size);
void tracked_free(void *block);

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
