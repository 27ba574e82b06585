#include "client/runtime/counting/heap_blocks.h"

#include <assert.h>
#include <stdlib.h>

#include "client/runtime/core/age.h"
#include "client/runtime/core/contexts.h"
#include "client/runtime/counting/counters.h"
#include "client/runtime/counting/statistics.h"

/*
 * In a live slot, `context_and_size` has the context's number in its upper bits and the size in its
 * lower ones. `birth_or_next` likewise has the time and the CPU, and LIVE_MARK to tell it from a
 * free list's pointer.
 */
#define SIZE_BITS 40
#define CPU_BITS 16
#define LIVE_MARK ((uint64_t)1 << 63)

static ALWAYS_INLINE size_t size_in(uint64_t what)
{
	return what & (((uint64_t)1 << SIZE_BITS) - 1);
}

static ALWAYS_INLINE struct ended_block end_at(const void *block, uint64_t what, uint64_t when,
					       int64_t now_ms, int cpu)
{
	return (struct ended_block){
		.address = block,
		.size = size_in(what),
		.weight = 1,
		.born_ms = (int64_t)((when & ~LIVE_MARK) >> CPU_BITS),
		.ended_ms = now_ms,
		.born_cpu = (uint16_t)when,
		.ended_cpu = (uint16_t)cpu,
	};
}

static ALWAYS_INLINE struct streak *streak_of(struct worker *worker, uint32_t context)
{
	struct streak *streak = &worker->streaks[context % WORKER_STREAKS];

	if (UNLIKELY(streak->context != context ||
		     (streak->allocated | streak->AllocCount) >= STREAK_MAX_BLOCKS)) {
		worker_end_streak(worker, streak);
		streak->context = context;
	}
	return streak;
}

static ALWAYS_INLINE void *count_allocation(struct worker *worker, const struct heap_class *class,
					    struct slot *slot, size_t size, uint32_t context)
{
	uint64_t when =
		LIVE_MARK | (uint64_t)process_age_ms() << CPU_BITS | (uint16_t)current_cpu();
	void *block = heap_block_of(class, slot);
	struct streak *streak;

	assert(context && size <= class->size && (uintptr_t)block % LINE_BYTES == 0);
	counters_clear(block, size);
	statistics_count_malloc(&worker->counts, size, class->size - size);
	worker_enter(worker);
	streak = streak_of(worker, context);
	streak->allocated++;
	streak->allocated_bytes += (int64_t)size;
	atomic_store_explicit(&slot->birth_or_next, when, memory_order_release);
	atomic_store_explicit(&slot->context_and_size, (uint64_t)context << SIZE_BITS | size,
			      memory_order_release);
	worker_leave(worker);
	return block;
}

void *heap_blocks_allocate(size_t size, size_t alignment, const void *frame_address)
{
	struct worker *worker = worker_get();
	size_t number, room = size;
	struct slot *slot;
	uint32_t context;

	if (UNLIKELY(!worker || size > HEAP_LARGEST_BYTES))
		return NULL;
	/* A class whose size is a multiple of an alignment has all its blocks aligned to that. */
	if (UNLIKELY(alignment > LINE_BYTES)) {
		if (!powerof2(alignment) || alignment > HEAP_LARGEST_BYTES)
			return NULL;
		room = roundup(MAX(size, 1), alignment);
	}
	number = heap_class_for(room);
	if (UNLIKELY(!(context = contexts_number_here(frame_address)) ||
		     !(slot = heap_take(&worker->cache, number))))
		return NULL;
	return count_allocation(worker, &heap.classes[number], slot, size, context);
}

/* This heap replaces glibc's, which also aborts on an invalid or double free. */
static COLD _Noreturn void abort_on_invalid(const void *block)
{
	runtime_warn("the program called free or realloc on %p, which is not an allocated block",
		     block);
	abort();
}

static ALWAYS_INLINE struct slot *live_slot(const struct heap_class *class, const void *block)
{
	struct slot *slot = heap_slot_of(class, block);

	if (UNLIKELY(!slot || atomic_load_explicit(&slot->context_and_size, memory_order_relaxed) ==
				      SLOT_FREE))
		abort_on_invalid(block);
	return slot;
}

static NOINLINE void count_unusual_free(struct worker *worker, uint32_t context,
					struct ended_block ended)
{
	worker_end_streak(worker, &worker->streaks[context % WORKER_STREAKS]);
	context_count_freed(contexts_get(context), worker->side, &ended);
}

static ALWAYS_INLINE void count_free(struct worker *worker, struct slot *slot, const void *block)
{
	uint64_t what = atomic_load_explicit(&slot->context_and_size, memory_order_relaxed);
	uint32_t context = (uint32_t)(what >> SIZE_BITS);
	struct ended_block ended;
	uint64_t accesses;

	if (UNLIKELY(!context))
		return;
	ended = end_at(block, what,
		       atomic_load_explicit(&slot->birth_or_next, memory_order_relaxed),
		       process_age_ms(), current_cpu());
	accesses = LIKELY(ended.size <= UINT32_MAX && !__memprofd_counts_words)
			   ? counters_sum(block, ended.size)
			   : UINT64_MAX;
	statistics_count_free(&worker->counts, ended.size);
	worker_enter(worker);
	atomic_store_explicit(&slot->context_and_size, SLOT_FREE, memory_order_release);
	if (UNLIKELY(accesses >= STREAK_MAX_ACCESSES || ended.born_cpu == NO_CPU ||
		     ended.ended_cpu == NO_CPU))
		count_unusual_free(worker, context, ended);
	else
		streak_add_freed(streak_of(worker, context),
				 &(struct mib_block){.size = (int64_t)ended.size,
						     .alloc_ms = ended.born_ms,
						     .dealloc_ms = ended.ended_ms,
						     .alloc_cpu = ended.born_cpu,
						     .dealloc_cpu = ended.ended_cpu,
						     .accesses = (int64_t)accesses});
	worker_leave(worker);
}

void heap_blocks_free(void *block)
{
	size_t number = heap_class_at(block);
	struct slot *slot = live_slot(&heap.classes[number], block);
	struct worker *worker = worker_get();

	if (UNLIKELY(!worker))
		return;
	count_free(worker, slot, block);
	heap_give(&worker->cache, number, slot);
}

bool heap_blocks_resize(void *block, size_t size, const void *frame_address)
{
	size_t number = heap_class_at(block);
	struct slot *slot = live_slot(&heap.classes[number], block);
	struct worker *worker = worker_get();
	uint32_t context;

	if (!worker || heap_class_for(size) != number ||
	    !(context = contexts_number_here(frame_address)))
		return false;
	count_free(worker, slot, block);
	count_allocation(worker, &heap.classes[number], slot, size, context);
	return true;
}

size_t heap_blocks_size(const void *block)
{
	const struct heap_class *class = &heap.classes[heap_class_at(block)];
	uint64_t what = live_slot(class, block)->context_and_size;

	/* pvalloc's caller may use all of the last page. */
	if (what && (uintptr_t)block % PAGE_BYTES == 0)
		return MIN(roundup(size_in(what), PAGE_BYTES), class->size);
	return what ? size_in(what) : class->size;
}

static void survey_class(const struct heap_class *class)
{
	int64_t now_ms = process_age_ms();
	int cpu = current_cpu();

	for (const struct slot *slot = class->slots, *end = slot + class->carved; slot < end;
	     slot++) {
		uint64_t what = slot->context_and_size, when = slot->birth_or_next;
		struct ended_block ended;

		if (!what || what == SLOT_FREE || !(when & LIVE_MARK) ||
		    slot->context_and_size != what)
			continue;
		ended = end_at(heap_block_of(class, slot), what, when, now_ms, cpu);
		context_count_held(contexts_get((uint32_t)(what >> SIZE_BITS)), &ended);
	}
}

void heap_blocks_survey(unsigned side, bool is_last)
{
	/* No later report makes up for what a last one misses, so the threads wait meanwhile. */
	workers_collect(side, is_last);
	for (size_t number = 1; heap_is_in_use() && number < HEAP_CLASSES; number++)
		survey_class(&heap.classes[number]);
	if (is_last)
		workers_resume();
}
