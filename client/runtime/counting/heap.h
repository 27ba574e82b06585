/*
 * The runtime's own heap, used when every block's accesses are counted. Each size class has a
 * region of blocks, which are whole cache lines, and a separate array with one slot of metadata per
 * block.
 */
#pragma once

#include <assert.h>

#include "client/runtime/core/runtime.h"
#include "client/runtime/counting/shadow.h"
#include "proto/model/stats.h"

#define HEAP_REGION_BITS 37
#define HEAP_LARGEST_BYTES ((size_t)1 << 36)
/* Classes 1 to 4 are 64 to 256 bytes; then there are four for each doubling. */
#define HEAP_CLASSES 117
/* Threads keep free blocks of up to 32 KiB. */
#define HEAP_CACHED_CLASSES 33
#define SLOT_FREE UINT64_MAX

/* Both words are 0 for a block that was inherited over fork. */
struct slot {
	_Atomic uint64_t context_and_size; /* or SLOT_FREE; see heap_blocks.c */
	_Atomic uint64_t birth_or_next;	   /* time and CPU, or the next free slot */
};

struct CACHE_LINE_ALIGNED heap_class {
	char *blocks;
	struct slot *slots;
	size_t size;
	uint64_t inverse; /* multiplying by this and rotating by `shift` divides by `size` */
	uint32_t shift;
	uint32_t batch;	       /* how many blocks a thread takes or returns at once */
	_Atomic size_t carved; /* how many of the region's blocks have ever been used */
	size_t mapped_bytes;
};

struct heap {
	uintptr_t start, size; /* both 0 if the heap is not in use */
	struct heap_class classes[HEAP_CLASSES];
};

extern struct heap heap HIDDEN;

/* One thread's free blocks. */
struct heap_cache {
	struct free_list {
		struct slot *first;
		size_t count;
	} lists[HEAP_CACHED_CLASSES];
};

/* If the address space cannot be reserved, the heap is not used. */
void heap_init(void);

static ALWAYS_INLINE bool heap_is_in_use(void)
{
	return heap.size;
}

static ALWAYS_INLINE bool heap_owns(const void *block)
{
	return (uintptr_t)block - heap.start < heap.size;
}

static ALWAYS_INLINE size_t heap_class_for(size_t size)
{
	return size <= 4 * LINE_BYTES ? howmany(size + !size, LINE_BYTES)
				      : stats_class_of(size) - 12;
}

static ALWAYS_INLINE size_t heap_class_at(const void *block)
{
	return ((uintptr_t)block - heap.start) >> HEAP_REGION_BITS;
}

/* Returns NULL if no block starts at this address. */
static ALWAYS_INLINE struct slot *heap_slot_of(const struct heap_class *class, const void *block)
{
	uint64_t product = (uint64_t)((const char *)block - class->blocks) * class->inverse;
	uint64_t index = product >> class->shift | product << (-class->shift % 64);

	return index < atomic_load_explicit(&class->carved, memory_order_relaxed)
		       ? &class->slots[index]
		       : NULL;
}

static ALWAYS_INLINE void *heap_block_of(const struct heap_class *class, const struct slot *slot)
{
	return class->blocks + (size_t)(slot - class->slots) * class->size;
}

static ALWAYS_INLINE void free_list_push(struct free_list *list, struct slot *slot)
{
	atomic_store_explicit(&slot->context_and_size, SLOT_FREE, memory_order_release);
	atomic_store_explicit(&slot->birth_or_next, (uintptr_t)list->first, memory_order_release);
	list->first = slot;
	list->count++;
}

static ALWAYS_INLINE struct slot *free_list_pop(struct free_list *list)
{
	struct slot *slot = list->first;

	assert(slot && list->count > 0);
	list->first =
		(struct slot *)atomic_load_explicit(&slot->birth_or_next, memory_order_relaxed);
	list->count--;
	return slot;
}

struct slot *heap_take_shared(struct heap_cache *cache, size_t class);
void heap_give_shared(size_t class, struct slot *slot);
void heap_spill(struct heap_cache *cache, size_t class, size_t count);

/* Returns NULL when out of memory. */
static ALWAYS_INLINE struct slot *heap_take(struct heap_cache *cache, size_t class)
{
	if (LIKELY(class < HEAP_CACHED_CLASSES && cache->lists[class].first))
		return free_list_pop(&cache->lists[class]);
	return heap_take_shared(cache, class);
}

static ALWAYS_INLINE void heap_give(struct heap_cache *cache, size_t class, struct slot *slot)
{
	if (UNLIKELY(class >= HEAP_CACHED_CLASSES)) {
		heap_give_shared(class, slot);
		return;
	}
	free_list_push(&cache->lists[class], slot);
	if (UNLIKELY(cache->lists[class].count > 2 * (size_t)heap.classes[class].batch))
		heap_spill(cache, class, heap.classes[class].batch);
}

/* Fills in the statistics of mapped and unmapped memory. */
void heap_read_stats(struct stats *stats);
