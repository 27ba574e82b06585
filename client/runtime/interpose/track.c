#include "client/runtime/interpose/track.h"

#include <assert.h>

#include "client/runtime/core/age.h"
#include "client/runtime/core/inheritance.h"
#include "client/runtime/core/sampler.h"
#include "client/runtime/core/settings.h"
#include "client/runtime/counting/counters.h"
#include "client/runtime/counting/heap_blocks.h"
#include "client/runtime/counting/sizes.h"
#include "client/runtime/counting/spaced.h"
#include "client/runtime/counting/statistics.h"
#include "client/runtime/idle/ledger.h"
#include "client/runtime/interpose/start.h"
#include "client/runtime/report/delivery.h"
#include "proto/base/hash.h"

void track_nothing(void)
{
	__memprofd_switch.expects_start = false;
}

static COLD void seed_thread(void)
{
	static _Atomic uint64_t threads;
	uint64_t unique[] = {(uint64_t)settings.seed, threads++, 0};

	if (settings.seed == UNKNOWN || this_process.forked)
		unique[2] = (uint64_t)monotonic_ns() ^ (uint64_t)this_process.pid << 40;
	this_thread.random = hash64(unique, sizeof unique, 0) | 1;
}

/* Returns the block's weight, or 0 if it is no sample, and sets the distance to the next sample. */
static uint32_t draw(size_t size)
{
	int64_t mean = settings.hello.schema.sample_bytes;
	uint64_t distance = this_thread.banked;
	uint32_t weight = 0;

	if (!mean)
		return 1;
	if (UNLIKELY(!this_thread.has_drawn)) {
		if (!this_thread.random)
			seed_thread();
		distance = sampler_distance(&this_thread.random, mean);
		this_thread.has_drawn = true;
	}
	if (size < distance) {
		distance -= size + 1;
	} else {
		distance = sampler_distance(&this_thread.random, mean);
		weight = sampler_weight(&this_thread.random, mean, size);
	}
	if (settings.keeps_stats)
		this_thread.banked = distance;
	else
		this_thread.countdown = distance;
	return weight;
}

/* False before the start, in a child of _Fork, and in a signal handler that has interrupted us. */
static ALWAYS_INLINE bool may_enter(void)
{
	return LIKELY(this_process.tracking && !this_thread.locked);
}

/* Like may_enter, but notes a gap for a signal handler's call, which cannot wait for our locks. */
static ALWAYS_INLINE bool may_count(void)
{
	if (may_enter())
		return true;
	if (this_process.tracking && !this_thread.busy)
		runtime_note_gap(GAP_SIGNAL_HANDLER);
	return false;
}

/*
 * track_is_due leaves the countdown wrapped around, so a signal handler's calls pass unseen until
 * it is reset here. Where every call must be seen it was 0 before, which tells whether any did.
 */
static ALWAYS_INLINE void reset_countdown(size_t size)
{
	if (UNLIKELY(this_thread.countdown != ~size) && this_thread.countdown &&
	    settings.keeps_stats && this_process.tracking)
		runtime_note_gap(GAP_SIGNAL_HANDLER);
	this_thread.countdown = 0;
}

struct allocation track_begin(size_t size, const void *frame_address)
{
	struct allocation allocation = {.size = size, .frame_address = frame_address};

	reset_countdown(size);
	if (UNLIKELY(!this_process.tracking) && !this_thread.busy) {
		this_thread.busy = true;
		start_tracking();
		this_thread.busy = false;
	}
	if (may_count() && !this_thread.busy) {
		allocation.seen = settings.keeps_stats;
		allocation.weight = draw(size);
		allocation.usable_size = next_allocator.malloc_usable_size;
	} else if (!__memprofd_switch.expects_start) {
		this_thread.countdown = UINT64_MAX;
	} else {
		track_draw_anew();
	}
	return allocation;
}

static void record_sample(const struct allocation *allocation, void *block, unsigned thinning)
{
	struct context *context;

	inheritance_claim();
	context = contexts_here(allocation->frame_address);
	if (settings.counts_accesses)
		counters_clear(block, allocation->size);
	if (UNLIKELY(!context ||
		     !blocks_add(block, allocation->size, allocation->weight, thinning, context)))
		runtime_note_dropped(allocation->weight);
	else if (settings.hello.schema.tracks_idle)
		ledger_count_allocated(context, allocation->size, allocation->weight, thinning);
}

void *track_finish(const struct allocation *allocation, void *block)
{
	unsigned thinning = 0;

	if (!block || !(allocation->seen || allocation->weight))
		return block;
	assert(!this_thread.locked && allocation->frame_address);
	if (allocation->weight && settings.hello.schema.tracks_idle)
		block = idle_place(block, allocation->size, allocation->content, &thinning);
	runtime_enter();
	if (allocation->weight)
		record_sample(allocation, block, thinning);
	if (allocation->seen)
		statistics_note_block(block, allocation->size,
				      slots_find(block) ? next_allocator.malloc_usable_size
							: allocation->usable_size);
	runtime_leave();
	delivery_check_if_due();
	return block;
}

static ALWAYS_INLINE bool heap_is_open(void)
{
	return heap_is_in_use() && may_enter() && LIKELY(!this_thread.busy);
}

static ALWAYS_INLINE void *from_heap(enum allocation_call call, size_t size, size_t alignment,
				     const void *frame_address)
{
	void *block;

	runtime_enter();
	block = heap_blocks_allocate(size, alignment, frame_address);
	runtime_leave();
	if (call == CALL_CALLOC && block)
		uncounted_zero(block, size);
	return block;
}

static NOINLINE void *from_allocator(enum allocation_call call, size_t size, size_t alignment,
				     const void *frame_address)
{
	struct allocation allocation = track_begin(size, frame_address);

	if (alignment <= PAGE_BYTES)
		allocation.content = call == CALL_CALLOC ? IDLE_FILLED : IDLE_EMPTY;
	if (!allocation.weight || !settings.counts_accesses)
		return track_finish(&allocation, allocator_call(call, size, alignment));
	return track_finish(&allocation, spaced_allocate(call, size, alignment));
}

void *track_allocate(enum allocation_call call, size_t size, size_t alignment,
		     const void *frame_address)
{
	void *block;

	reset_countdown(size);
	if (heap_is_open() && LIKELY(block = from_heap(call, size, alignment, frame_address)))
		return block;
	return from_allocator(call, size, alignment, frame_address);
}

void track_forget(void *block)
{
	if (!block || !may_count())
		return;
	runtime_enter();
	if (blocks_may_hold(block))
		blocks_remove(block);
	if (settings.keeps_stats)
		statistics_note_free(sizes_take(block));
	runtime_leave();
	if (!this_thread.busy)
		delivery_check_if_due();
}

static NOINLINE void free_in_allocator(void *block)
{
	track_forget(block);
	next_allocator.free(block);
}

void track_free(void *block)
{
	if (!heap_owns(block)) {
		free_in_allocator(block);
	} else if (may_count()) {
		runtime_enter();
		/* The loader's link maps are watched, wherever they were allocated. */
		if (UNLIKELY(blocks_may_hold(block)))
			blocks_remove(block);
		heap_blocks_free(block);
		runtime_leave();
	}
}

struct set_aside track_set_aside(void *block)
{
	struct set_aside aside = {.block = block, .size = UNKNOWN};

	if (block && may_count()) {
		runtime_enter();
		aside.is_tracked = blocks_may_hold(block) && blocks_set_aside(block);
		aside.size = settings.keeps_stats ? sizes_take(block) : UNKNOWN;
		runtime_leave();
	}
	return aside;
}

void track_settle(const struct set_aside *aside, bool freed)
{
	if (!aside->is_tracked && aside->size == UNKNOWN)
		return;
	runtime_enter();
	if (aside->is_tracked)
		blocks_settle(aside->block, freed);
	if (freed)
		statistics_note_free(aside->size);
	else if (aside->size != UNKNOWN)
		sizes_put(aside->block, (size_t)aside->size);
	runtime_leave();
}

void track_count_resize(size_t size)
{
	if (settings.keeps_stats && may_enter() && !this_thread.busy) {
		runtime_enter();
		statistics_note_realloc(size);
		runtime_leave();
	}
}

static void *realloc_in_allocator(void *block, const struct allocation *allocation)
{
	struct set_aside aside = track_set_aside(block);
	void *moved = next_allocator.realloc(block, allocation->size);

	track_settle(&aside, moved || !allocation->size);
	return track_finish(allocation, moved);
}

static void *move(void *block, void *moved, size_t size)
{
	if (moved) {
		size_t old_size = heap_owns(block) ? heap_blocks_size(block)
						   : next_allocator.malloc_usable_size(block);

		uncounted_move(moved, block, MIN(size, old_size));
		track_free(block);
	}
	return moved;
}

/* The allocator's realloc knows nothing of counters, so we move the block ourselves. */
static void *realloc_with_counters(void *block, size_t size, const void *frame_address)
{
	struct allocation allocation;

	if (heap_is_open() && heap_owns(block)) {
		bool in_place;

		runtime_enter();
		in_place = heap_blocks_resize(block, size, frame_address);
		runtime_leave();
		if (in_place)
			return block;
	}
	if (heap_is_in_use())
		return move(block, track_allocate(CALL_MALLOC, size, 0, frame_address), size);
	allocation = track_begin(size, frame_address);
	if (!allocation.weight) {
		if (!blocks_may_hold(block))
			return realloc_in_allocator(block, &allocation);
		return move(block, track_finish(&allocation, next_allocator.malloc(size)), size);
	}
	if (!spaced_fits(block, size))
		return move(block, track_finish(&allocation, spaced_allocate_to_grow(size)), size);
	track_forget(block);
	return track_finish(&allocation, block);
}

/* A realloc is a free and a new allocation, even where the block stays in place. */
void *track_reallocate(void *block, size_t size, const void *frame_address)
{
	void *moved;

	reset_countdown(size);
	if (!settings.counts_accesses) {
		struct allocation allocation = track_begin(size, frame_address);

		allocation.content = IDLE_FILLED;
		moved = realloc_in_allocator(block, &allocation);
	} else if (size) {
		moved = realloc_with_counters(block, size, frame_address);
	} else {
		track_draw_anew();
		track_free(block);
		return NULL;
	}
	if (moved)
		track_count_resize(size);
	return moved;
}

void *track_reallocate_unsampled(void *block, size_t size)
{
	if (!settings.counts_accesses || !size)
		return realloc_in_allocator(block, &(struct allocation){.size = size});
	return move(block, next_allocator.malloc(size), size);
}
