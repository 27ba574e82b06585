/* The part of the heap that threads share: its regions, and the free lists behind their caches. */
#include "client/runtime/counting/heap.h"

#include <assert.h>
#include <sys/mman.h>

#include "client/runtime/core/lock.h"
#include "client/runtime/core/sandbox.h"

#define REGION_BYTES ((size_t)1 << HEAP_REGION_BITS)
#define SLOTS_BYTES (REGION_BYTES / LINE_BYTES * sizeof(struct slot))
#define GROWTH_BYTES ((size_t)256 << 10)
#define BATCH_BYTES ((size_t)8 << 10)
#define LARGEST_BATCH 64
/* Free blocks above 128 KiB go back to the system, once there is this much of them. */
#define FIRST_LARGE_CLASS (STATS_CLASS_COUNT - 12)
#define IDLE_LIMIT_BYTES ((size_t)8 << 20)

struct heap heap;

/* A forked child starts with empty lists, so it never reuses its parent's free blocks. */
static struct WIPED_ON_FORK {
	struct CACHE_LINE_ALIGNED shared_class {
		struct lock lock;
		struct free_list resident, released;
	} classes[HEAP_CLASSES];
	_Atomic size_t idle_bytes;
	_Atomic int64_t mmaps, mmaped, munmaps, munmaped;
} shared;

/*
 * The inverse modulo 2^64, by Newton's method. Each step doubles the correct bits, from three.
 */
static uint64_t inverse_of(uint64_t odd)
{
	uint64_t inverse = odd;

	for (int bits = 3; bits < 64; bits *= 2)
		inverse *= 2 - odd * inverse;
	return inverse;
}

static void init_class(size_t number, char *regions, char *slots)
{
	struct heap_class *class = &heap.classes[number];
	size_t size = number <= 4 ? number * LINE_BYTES : (size_t)stats_class_size(number + 12);
	/* Starting each class a little further in keeps them from competing for cache sets. */
	size_t skew = size <= PAGE_BYTES ? number * 2 * PAGE_BYTES : 0;

	class->blocks = regions + number * REGION_BYTES + skew;
	class->slots = (struct slot *)(void *)(slots + number * (SLOTS_BYTES + 5 * LINE_BYTES));
	class->size = size;
	class->shift = (uint32_t)__builtin_ctzl(size);
	class->inverse = inverse_of(size >> class->shift);
	class->batch = (uint32_t)MAX(MIN(BATCH_BYTES / size, LARGEST_BATCH), 1);
}

void heap_init(void)
{
	size_t size = HEAP_CLASSES * REGION_BYTES;
	char *reserved =
		mmap(NULL, size + REGION_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char *slots, *regions;

	if (reserved == MAP_FAILED)
		return;
	if (!(slots = runtime_map_sparse((HEAP_CLASSES + 1) * SLOTS_BYTES))) {
		munmap(reserved, size + REGION_BYTES);
		return;
	}
	madvise(reserved, size + REGION_BYTES, MADV_DONTDUMP);
	runtime_wipe_on_fork(&shared, sizeof shared);
	regions = reserved + -(uintptr_t)reserved % REGION_BYTES;
	for (size_t number = 1; number < HEAP_CLASSES; number++)
		init_class(number, regions, slots);
	heap.start = (uintptr_t)regions;
	heap.size = size;
}

static void advise(void *start, size_t size, int advice)
{
	if (sandbox_allows(NEED_ADVICE))
		madvise(start, size, advice);
}

static void count_mapping(size_t bytes)
{
	shared.mmaps++;
	shared.mmaped += (int64_t)bytes;
}

/* mprotect commits the memory, so the kernel's overcommit limits apply as for any allocator. */
static bool map_more(struct heap_class *class, size_t needed_bytes)
{
	KEEP_ERRNO;
	size_t bytes = roundup(MAX(needed_bytes - class->mapped_bytes, GROWTH_BYTES), PAGE_BYTES);
	char *start = class->blocks + class->mapped_bytes;

	if ((uintptr_t) class->blocks % REGION_BYTES + class->mapped_bytes + bytes > REGION_BYTES ||
	    !sandbox_allows(NEED_PROTECT) || mprotect(start, bytes, PROT_READ | PROT_WRITE) < 0)
		return false;
	advise(start, bytes, MADV_DODUMP);
	/*
	 * A class that keeps growing will use these pages, and one call is cheaper than 64 faults.
	 */
	if (class->size <= PAGE_BYTES && class->mapped_bytes >= 4 * GROWTH_BYTES)
		advise(start, bytes, MADV_POPULATE_WRITE);
	class->mapped_bytes += bytes;
	count_mapping(bytes);
	return true;
}

/* Adds a batch of new blocks to the list, in reverse, so that the lowest is handed out first. */
static void carve(struct heap_class *class, struct free_list *list)
{
	size_t first = class->carved, end = first + class->batch;

	if (end * class->size > class->mapped_bytes && !map_more(class, end * class->size))
		return;
	assert(end * class->size <= class->mapped_bytes);
	class->carved = end;
	while (end > first)
		free_list_push(list, &class->slots[--end]);
}

/* Moves up to `count` blocks to the front of another list, in their order. */
static void move_blocks(struct free_list *to, struct free_list *from, size_t count)
{
	struct slot *first = from->first, *last = NULL;

	for (; count && from->first; count--, to->count++)
		last = free_list_pop(from);
	if (last) {
		atomic_store_explicit(&last->birth_or_next, (uintptr_t)to->first,
				      memory_order_relaxed);
		to->first = first;
	}
}

NOINLINE struct slot *heap_take_shared(struct heap_cache *cache, size_t number)
{
	struct shared_class *lists = &shared.classes[number];
	struct heap_class *class = &heap.classes[number];
	struct free_list one = {0};
	struct free_list *list = number < HEAP_CACHED_CLASSES ? &cache->lists[number] : &one;

	lock_take(&lists->lock);
	if (lists->resident.first) {
		move_blocks(list, &lists->resident, class->batch);
		if (number >= FIRST_LARGE_CLASS)
			shared.idle_bytes -= class->size;
	} else if (lists->released.first) {
		move_blocks(list, &lists->released, 1);
		count_mapping(class->size);
	} else {
		carve(class, list);
	}
	lock_release(&lists->lock);
	return list->first ? free_list_pop(list) : NULL;
}

NOINLINE void heap_spill(struct heap_cache *cache, size_t number, size_t count)
{
	struct shared_class *lists = &shared.classes[number];

	lock_take(&lists->lock);
	move_blocks(&lists->resident, &cache->lists[number], count);
	lock_release(&lists->lock);
}

static void release(size_t number, struct slot *slot)
{
	KEEP_ERRNO;
	struct shared_class *lists = &shared.classes[number];
	const struct heap_class *class = &heap.classes[number];
	void *block = heap_block_of(class, slot);

	atomic_store_explicit(&slot->context_and_size, SLOT_FREE, memory_order_release);
	advise(block, class->size, MADV_DONTNEED);
	advise(line_counter(block), class->size / WORD_BYTES, MADV_DONTNEED);
	shared.munmaps++;
	shared.munmaped += (int64_t) class->size;
	lock_take(&lists->lock);
	free_list_push(&lists->released, slot);
	lock_release(&lists->lock);
}

static void release_idle_blocks(void)
{
	for (size_t number = FIRST_LARGE_CLASS; heap.classes[number].size <= IDLE_LIMIT_BYTES;
	     number++) {
		struct shared_class *lists = &shared.classes[number];
		struct free_list idle = {0};

		lock_take(&lists->lock);
		move_blocks(&idle, &lists->resident, SIZE_MAX);
		lock_release(&lists->lock);
		shared.idle_bytes -= idle.count * heap.classes[number].size;
		while (idle.first)
			release(number, free_list_pop(&idle));
	}
}

NOINLINE void heap_give_shared(size_t number, struct slot *slot)
{
	struct shared_class *lists = &shared.classes[number];
	size_t size = heap.classes[number].size;

	if (size > IDLE_LIMIT_BYTES) {
		release(number, slot);
		return;
	}
	if (number >= FIRST_LARGE_CLASS &&
	    atomic_fetch_add(&shared.idle_bytes, size) + size > IDLE_LIMIT_BYTES)
		release_idle_blocks();
	lock_take(&lists->lock);
	free_list_push(&lists->resident, slot);
	lock_release(&lists->lock);
}

void heap_read_stats(struct stats *stats)
{
	stats->mmaps = shared.mmaps;
	stats->mmaped = shared.mmaped;
	stats->munmaps = shared.munmaps;
	stats->munmaped = shared.munmaped;
}
