/* What the allocation functions do when a call cannot go straight to the allocator. */
#pragma once

#include "client/runtime/core/blocks.h"
#include "client/runtime/idle/idle.h"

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

/* Passes the caller's frame address. The asm prevents a tail call, which would pop that frame. */
#define FROM_THIS_FRAME(function, ...)                                       \
	({                                                                   \
		__auto_type result_ = function(__VA_ARGS__, CPU_THIS_FRAME); \
		__asm__ volatile("" : "+r"(result_));                        \
		result_;                                                     \
	})

/* Stacks start above `frame_address`. A block to reallocate is never NULL. */
void *track_allocate(enum allocation_call call, size_t size, size_t alignment,
		     const void *frame_address);
void *track_reallocate(void *block, size_t size, const void *frame_address);
void track_free(void *block);

/* For a realloc that is not due, of a block that may be tracked. It gets no second draw. */
NOINLINE void *track_reallocate_unsampled(void *block, size_t size);

/* The steps of those functions, for calls that go to an allocator's own functions. */
struct allocation {
	size_t size;
	const void *frame_address;
	usable_size_function *usable_size; /* that of the block's allocator, or NULL */
	bool seen;			   /* counts in the statistics */
	uint32_t weight;		   /* 0: not a sample */
	enum idle_content content;
};

/* Decides whether a call that is due is a sample. */
struct allocation track_begin(size_t size, const void *frame_address);

/* Records the block that the allocator has returned, if any. With --idle, it may return another. */
void *track_finish(const struct allocation *allocation, void *block);

/* Counts a block as freed. Call it before the allocator can reuse the address. */
void track_forget(void *block);

/* A block that a call may free, or may leave as it is. */
struct set_aside {
	void *block;
	int64_t size; /* for the statistics, or UNKNOWN */
	bool is_tracked;
};

/* Call these before and after such a call, during which another thread may reuse the address. */
struct set_aside track_set_aside(void *block);
void track_settle(const struct set_aside *aside, bool freed);

/* Counts a successful realloc in the statistics. */
void track_count_resize(size_t size);

/* This program is not profiled, so its threads need not come here again. */
void track_nothing(void);

/* Our own malloc, memalign and free, even if the program defines its own. */
void *tracked_malloc(size_t size);
void *tracked_memalign(size_t alignment, size_t size);
void tracked_free(void *block);
