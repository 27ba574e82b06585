#include "client/runtime/idle/slots.h"

#include <sys/mman.h>

#include "client/runtime/core/age.h"

#define MOST_SLOTS 8192
/* A slot of class c has 2^c pages. Freed slots are used again, which saves two system calls. */
#define CLASSES 7
#define WORD_BITS 64
/* Vectorized code reads a little beyond a block, which does no harm inside an allocator's heap. */
#define BYTES_BEFORE 16
#define BYTES_AFTER 64
/* The kernel prepares smaps this many mappings ahead, and must not get to the heap's. */
#define BUFFER_MAPPINGS 16

struct slot_region slot_region;

static struct slot_table {
	_Atomic unsigned used, mapped;
	_Atomic uint64_t taken[CLASSES][MOST_SLOTS / WORD_BITS];
	struct idle_slot slots[CLASSES * MOST_SLOTS];
} * table;

static unsigned most_mapped;

static size_t class_bytes(size_t size_class)
{
	return PAGE_BYTES << size_class;
}

static size_t stride_of(size_t size_class)
{
	return class_bytes(size_class) + PAGE_BYTES;
}

/* Each class has an area of this size. */
static size_t area_bytes(void)
{
	return MOST_SLOTS * stride_of(CLASSES - 1);
}

static size_t class_of(const struct idle_slot *slot)
{
	return (size_t)(slot - table->slots) / MOST_SLOTS;
}

static char *pages_of(const struct idle_slot *slot)
{
	size_t index = (size_t)(slot - table->slots) % MOST_SLOTS, size_class = class_of(slot);

	return (char *)slot_region.start + size_class * area_bytes() +
	       index * stride_of(size_class);
}

/* The address is only a hint, so this never replaces a mapping of the program's. */
static bool map_at(void *start, size_t size)
{
	void *pages = mmap(start, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (pages != start && pages != MAP_FAILED)
		munmap(pages, size);
	return pages == start;
}

unsigned slots_init(unsigned most)
{
	/* Far below the stack, the libraries and a relocatable program, so smaps lists it first. */
	uintptr_t start = (uintptr_t)__builtin_frame_address(0) / 16 / PAGE_BYTES * PAGE_BYTES;
	size_t size = CLASSES * area_bytes();
	void *pages = mmap(NULL, sizeof *table, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (pages == MAP_FAILED)
		return 0;
	madvise(pages, sizeof *table, MADV_NOHUGEPAGE);
	table = pages;
	slot_region = (struct slot_region){start, size};
	for (size_t i = 0; i < BUFFER_MAPPINGS; i++)
		map_at((char *)start + size + 2 * i * PAGE_BYTES, PAGE_BYTES);
	return most_mapped = MIN(most, MOST_SLOTS);
}

unsigned slots_in_use(void)
{
	return atomic_load_explicit(&table->used, memory_order_relaxed);
}

static _Atomic uint64_t *word_of(const struct idle_slot *slot, uint64_t *bit)
{
	size_t index = (size_t)(slot - table->slots) % MOST_SLOTS;

	*bit = (uint64_t)1 << index % WORD_BITS;
	return &table->taken[class_of(slot)][index / WORD_BITS];
}

static bool claim(const struct idle_slot *slot)
{
	uint64_t bit;
	_Atomic uint64_t *word = word_of(slot, &bit);

	return !(atomic_fetch_or(word, bit) & bit);
}

static void give_back(const struct idle_slot *slot)
{
	uint64_t bit;
	_Atomic uint64_t *word = word_of(slot, &bit);

	atomic_fetch_and(word, ~bit);
}

/* The lowest free one, which is the most likely to be mapped still. */
static struct idle_slot *claim_any(size_t size_class)
{
	for (size_t word = 0; word < COUNT_OF(table->taken[size_class]); word++) {
		for (uint64_t unused; (unused = ~table->taken[size_class][word]);) {
			struct idle_slot *slot =
				&table->slots[size_class * MOST_SLOTS + word * WORD_BITS +
					      (size_t)__builtin_ctzll(unused)];

			if (claim(slot))
				return slot;
		}
	}
	return NULL;
}

static bool map(struct idle_slot *slot)
{
	KEEP_ERRNO;

	slot->is_mapped = table->mapped++ < most_mapped && sandbox_allows(NEED_MAP) &&
			  map_at(pages_of(slot), class_bytes(class_of(slot)));
	if (!slot->is_mapped)
		table->mapped--;
	return slot->is_mapped;
}

/*
 * The stand-in's offset in its page keeps any alignment, and spreads the blocks over the cache's
 * sets. Its high bits are dropped where that saves a page.
 */
static size_t offset_for(const void *stand_in, size_t room)
{
	size_t offset = (uintptr_t)stand_in % PAGE_BYTES, size = room + BYTES_AFTER;
	size_t lowest = offset & -offset;

	if (lowest >= BYTES_BEFORE &&
	    howmany(lowest + size, PAGE_BYTES) < howmany(offset + size, PAGE_BYTES))
		return lowest;
	return offset < BYTES_BEFORE ? offset + PAGE_BYTES : offset;
}

struct idle_slot *slots_take(void *stand_in, size_t room, unsigned thinning)
{
	size_t offset = offset_for(stand_in, room), size_class = 0;
	struct idle_slot *slot;
	int64_t now_ms;

	while (size_class < CLASSES && class_bytes(size_class) < offset + room + BYTES_AFTER)
		size_class++;
	if (size_class == CLASSES || !(slot = claim_any(size_class)))
		return NULL;
	if (!slot->is_mapped && !map(slot)) {
		give_back(slot);
		return NULL;
	}
	now_ms = monotonic_ns() / NS_PER_MS;
	table->used++;
	slot->stand_in = stand_in;
	slot->thinning = (uint8_t)thinning;
	atomic_store_explicit(&slot->quiet_since_ms, now_ms, memory_order_relaxed);
	atomic_store_explicit(&slot->quiet_until_ms, now_ms, memory_order_relaxed);
	atomic_store_explicit(&slot->rested_ms, 0, memory_order_relaxed);
	atomic_store_explicit(&slot->is_unknown, false, memory_order_relaxed);
	atomic_store_explicit(&slot->was_unused, false, memory_order_relaxed);
	atomic_store_explicit(&slot->block, pages_of(slot) + offset, memory_order_release);
	return slot;
}

void slots_release(struct idle_slot *slot)
{
	atomic_store_explicit(&slot->block, NULL, memory_order_relaxed);
	table->used--;
	give_back(slot);
}

struct idle_slot *slots_around(uintptr_t address)
{
	size_t offset = address - slot_region.start, size_class = offset / area_bytes(), index;
	struct idle_slot *slot;

	if (offset >= slot_region.size ||
	    (index = offset % area_bytes() / stride_of(size_class)) >= MOST_SLOTS)
		return NULL;
	slot = &table->slots[size_class * MOST_SLOTS + index];
	return __atomic_load_n(&slot->is_mapped, __ATOMIC_RELAXED) ? slot : NULL;
}

struct idle_slot *slots_find(const void *block)
{
	struct idle_slot *slot = slots_may_hold(block) ? slots_around((uintptr_t)block) : NULL;

	return slot && slot->block == block ? slot : NULL;
}

void slots_visit_stand_ins(const void *start, size_t size, void (*visit)(void *block))
{
	for (size_t word = 0; table && word < CLASSES * MOST_SLOTS / WORD_BITS; word++) {
		uint64_t taken = table->taken[word / (MOST_SLOTS / WORD_BITS)]
					     [word % (MOST_SLOTS / WORD_BITS)];

		for (; taken; taken &= taken - 1) {
			struct idle_slot *slot =
				&table->slots[word * WORD_BITS + (size_t)__builtin_ctzll(taken)];
			void *block = slot->block;

			if (block && (uintptr_t)slot->stand_in - (uintptr_t)start < size)
				visit(block);
		}
	}
}

bool slots_clear(const struct idle_slot *slot)
{
	return madvise(pages_of(slot), class_bytes(class_of(slot)), MADV_COLD) == 0;
}

void slots_unmap(struct idle_slot *slot)
{
	if (!claim(slot))
		return;
	/* First, so that a child which is forked in between never has a slot without pages. */
	slot->is_mapped = false;
	munmap(pages_of(slot), class_bytes(class_of(slot)));
	table->mapped--;
	give_back(slot);
}
