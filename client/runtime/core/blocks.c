#include "client/runtime/core/blocks.h"

#include "client/runtime/core/age.h"
#include "client/runtime/core/arena.h"
#include "client/runtime/core/figures.h"
#include "client/runtime/core/inheritance.h"
#include "client/runtime/core/settings.h"

#define SHARDS 256
#define CELLS_PER_LINE 64
#define SMALLEST_SHARD 8
/* With a load of 3/4 in each of the shards, about 100 million blocks. */
#define LARGEST_SHARD (1U << 19)
#define BIRTH_MASK (((uint64_t)1 << 47) - 1)
#define SET_ASIDE ((uintptr_t)1 << 63)

struct block {
	uintptr_t address; /* 0: a free slot */
	uint64_t size;
	uint32_t context : 26; /* 0: only watched */
	uint32_t thinning : 5;
	uint32_t is_on_same_cpu : 1;
	uint32_t weight;
	uint64_t birth : 47; /* the process's age; with a shared table, half the address of a cohort
			      */
	uint64_t watched : 1;
	uint64_t cpu : 16;
};

_Static_assert(CONTEXT_NUMBER_BITS <= 26, "a block holds its context's number");

/* An open-addressing table. Its lock also covers its cells of the filter. */
struct CACHE_LINE_ALIGNED shard {
	struct lock lock;
	struct block *slots;
	uint32_t capacity, count;
	unsigned side;
};

struct block_filter block_filter;

static struct WIPED_ON_FORK {
	struct shard shards[SHARDS];
	struct buf copy;
} blocks;

void blocks_init(void)
{
	runtime_wipe_on_fork(&blocks, sizeof blocks);
}

void blocks_clear_filter(void)
{
	for (size_t i = 0; i < COUNT_OF(block_filter.cells); i++)
		if (cpu_byte_is_set(&block_filter.cells[i]))
			atomic_store_explicit(&block_filter.cells[i], 0, memory_order_relaxed);
}

static struct shard *lock_shard(uintptr_t address)
{
	struct shard *shard = &blocks.shards[blocks_cell(address) / CELLS_PER_LINE % SHARDS];

	lock_take(&shard->lock);
	return shard;
}

static uint32_t home_slot(const struct shard *shard, uintptr_t address)
{
	return (uint32_t)((address & ~SET_ASIDE) * 0x9e3779b97f4a7c15 >> 40) &
	       (shard->capacity - 1);
}

/* The slot that holds the address, or the free one where it belongs. */
static struct block *probe(const struct shard *shard, uintptr_t address)
{
	uint32_t slot = home_slot(shard, address);

	while (shard->slots[slot].address && shard->slots[slot].address != address)
		slot = (slot + 1) & (shard->capacity - 1);
	return &shard->slots[slot];
}

static struct block *find(const struct shard *shard, uintptr_t address)
{
	struct block *block = shard->count ? probe(shard, address) : NULL;

	return block && block->address ? block : NULL;
}

static bool resize(struct shard *shard, uint32_t capacity)
{
	struct shard resized = {.slots = arena_zeroed(capacity * sizeof(struct block)),
				.capacity = capacity};
	struct block *old = shard->slots;
	uint32_t old_capacity = shard->capacity;

	if (!resized.slots)
		return false;
	for (uint32_t i = 0; i < old_capacity; i++) {
		uint32_t slot = home_slot(&resized, old[i].address);

		if (!old[i].address)
			continue;
		while (resized.slots[slot].address)
			slot = (slot + 1) & (capacity - 1);
		resized.slots[slot] = old[i];
	}
	/* In this order, a growing table is readable wherever a signal ends the process. */
	shard->slots = resized.slots;
	atomic_signal_fence(memory_order_seq_cst);
	shard->capacity = capacity;
	memory_free(old, old_capacity * sizeof *old);
	return true;
}

/* A cell that has overflowed stays full, which costs only time. */
static void count_in_filter(uintptr_t address, int change)
{
	_Atomic uint8_t *cell = &block_filter.cells[blocks_cell(address)];
	uint8_t count = atomic_load_explicit(cell, memory_order_relaxed);

	if (count < UINT8_MAX)
		atomic_store_explicit(cell, (uint8_t)(count + change), memory_order_relaxed);
}

/* Finds the address's entry or adds an empty one. */
static struct block *claim(struct shard *shard, uintptr_t address)
{
	struct block *block;

	if (shard->count >= shard->capacity / 4 * 3 &&
	    (shard->capacity == LARGEST_SHARD ||
	     !resize(shard, MAX(shard->capacity * 2, SMALLEST_SHARD))))
		return NULL;
	block = probe(shard, address);
	if (!block->address) {
		*block = (struct block){.address = address};
		shard->count++;
		count_in_filter(address, 1);
	}
	return block;
}

static void erase(struct shard *shard, struct block *block)
{
	uint32_t mask = shard->capacity - 1;
	uint32_t hole = (uint32_t)(block - shard->slots);

	count_in_filter(block->address, -1);
	shard->count--;
	for (uint32_t slot = (hole + 1) & mask; shard->slots[slot].address;
	     slot = (slot + 1) & mask) {
		uint32_t home = home_slot(shard, shard->slots[slot].address);

		if (((slot - home) & mask) >= ((slot - hole) & mask)) {
			shard->slots[hole] = shard->slots[slot];
			hole = slot;
		}
	}
	shard->slots[hole].address = 0;
	/* A sandbox that forbids mapping would leave no way to grow again. */
	if (UNLIKELY(shard->count < shard->capacity / 16) &&
	    shard->capacity > 16 * SMALLEST_SHARD && sandbox_allows(NEED_MAP))
		resize(shard, shard->capacity / 4);
}

static struct ended_block end_now(const struct block *block, int64_t now_ms, int cpu)
{
	return (struct ended_block){
		.address = (const void *)(block->address & ~SET_ASIDE),
		.size = block->size,
		.weight = block->weight,
		.thinning = block->thinning,
		.born_ms = (int64_t)block->birth,
		.ended_ms = now_ms,
		.born_cpu = block->cpu,
		.ended_cpu = (uint16_t)cpu,
	};
}

static void count_as_freed(const struct shard *shard, const struct block *block)
{
	struct ended_block ended = end_now(block, process_age_ms(), current_cpu());

	if (settings.has_thread)
		context_count_freed(contexts_get(block->context), shard->side, &ended);
	else
		figures_count_freed(contexts_get(block->context), &ended,
				    (struct birth){(void *)((uintptr_t)block->birth << 1),
						   block->is_on_same_cpu});
}

static bool count_as_allocated(const struct shard *shard, struct block *block,
			       struct context *context)
{
	int64_t now_ms = process_age_ms();
	struct birth birth;

	if (settings.has_thread) {
		block->birth = (uint64_t)now_ms & BIRTH_MASK;
		context_count_allocated(context, shard->side, block->size, block->weight);
		return true;
	}
	birth = figures_count_allocated(context, block->size, block->weight, now_ms, block->cpu);
	block->birth = (uintptr_t)birth.cohort >> 1 & BIRTH_MASK;
	block->is_on_same_cpu = birth.is_on_same_cpu;
	return birth.cohort;
}

bool blocks_add(const void *address, size_t size, uint32_t weight, unsigned thinning,
		struct context *context)
{
	struct shard *shard = lock_shard((uintptr_t)address);
	struct block *block = claim(shard, (uintptr_t)address);
	bool is_counted = false;

	if (block) {
		/* Freed behind our back, through an allocator's own interface. */
		if (UNLIKELY(block->context))
			count_as_freed(shard, block);
		block->size = size;
		block->weight = weight;
		block->thinning = thinning & 31;
		block->cpu = (uint16_t)current_cpu();
		is_counted = count_as_allocated(shard, block, context);
		block->context = is_counted ? context->number & ((1U << 26) - 1) : 0;
		if (UNLIKELY(!is_counted) && !block->watched)
			erase(shard, block);
	}
	lock_release(&shard->lock);
	return is_counted;
}

static void remove_key(uintptr_t key)
{
	struct shard *shard = lock_shard(key);
	struct block *block = find(shard, key);
	bool watched = block && block->watched;

	if (block) {
		if (block->context)
			count_as_freed(shard, block);
		erase(shard, block);
	}
	lock_release(&shard->lock);
	if (UNLIKELY(watched))
		modules_unloaded((const void *)key);
}

void blocks_remove(const void *address)
{
	inheritance_claim();
	remove_key((uintptr_t)address);
}

/* SET_ASIDE changes neither a key's shard nor its slot. */
static bool rename_key(uintptr_t key, uintptr_t new_key)
{
	struct shard *shard = lock_shard(key);
	struct block *block = find(shard, key);

	if (block)
		block->address = new_key;
	lock_release(&shard->lock);
	return block;
}

bool blocks_set_aside(const void *address)
{
	inheritance_claim();
	return rename_key((uintptr_t)address, (uintptr_t)address | SET_ASIDE);
}

void blocks_settle(const void *address, bool freed)
{
	if (freed)
		remove_key((uintptr_t)address | SET_ASIDE);
	else
		rename_key((uintptr_t)address | SET_ASIDE, (uintptr_t)address);
}

size_t blocks_count(void)
{
	size_t count = 0;

	for (size_t i = 0; i < SHARDS; i++)
		count += __atomic_load_n(&blocks.shards[i].count, __ATOMIC_RELAXED);
	return count;
}

void blocks_visit(void (*visit)(void *argument, const struct ended_block *block, uint32_t context),
		  void *argument)
{
	for (struct shard *shard = blocks.shards; shard < blocks.shards + SHARDS; shard++) {
		lock_take(&shard->lock);
		for (uint32_t i = 0; i < shard->capacity; i++) {
			const struct block *block = &shard->slots[i];

			if (block->address && block->context && !(block->address & SET_ASIDE)) {
				struct ended_block live = end_now(block, 0, NO_CPU);

				visit(argument, &live, block->context);
			}
		}
		lock_release(&shard->lock);
	}
}

static void list_address(void *addresses, const struct ended_block *block, uint32_t context UNUSED)
{
	buf_push(addresses, &block->address, sizeof block->address);
}

void blocks_list(struct buf *addresses)
{
	inheritance_claim();
	blocks_visit(list_address, addresses);
}

bool blocks_watch(const void *link_map)
{
	struct shard *shard = lock_shard((uintptr_t)link_map);
	struct block *block = claim(shard, (uintptr_t)link_map);

	if (block)
		block->watched = true;
	lock_release(&shard->lock);
	return block;
}

static void count_as_held(const struct block *slots, uint32_t capacity)
{
	int64_t now_ms = process_age_ms();
	int cpu = current_cpu();

	for (uint32_t i = 0; i < capacity; i++) {
		if (slots[i].address && slots[i].context) {
			struct ended_block ended = end_now(&slots[i], now_ms, cpu);

			context_count_held(contexts_get(slots[i].context), &ended);
		}
	}
}

/* Takes the page faults of the copy while no thread waits for it. */
static void prepare_copy(const struct shard *shard)
{
	size_t size = __atomic_load_n(&shard->capacity, __ATOMIC_RELAXED) * sizeof(struct block);

	buf_truncate(&blocks.copy, 0);
	if (size > blocks.copy.capacity && buf_reserve(&blocks.copy, size))
		memset(blocks.copy.data, 0, size);
}

static void survey_shard(struct shard *shard, unsigned side)
{
	uint32_t capacity;

	prepare_copy(shard);
	lock_take(&shard->lock);
	shard->side = !side;
	capacity = shard->count ? shard->capacity : 0;
	buf_truncate(&blocks.copy, 0);
	buf_put(&blocks.copy, shard->slots, capacity * sizeof(struct block));
	if (blocks.copy.failed)
		count_as_held(shard->slots, capacity);
	lock_release(&shard->lock);
	if (capacity && !blocks.copy.failed)
		count_as_held(BUF_ITEMS(&blocks.copy, struct block), capacity);
}

void blocks_survey(unsigned side)
{
	for (size_t i = 0; i < SHARDS; i++)
		survey_shard(&blocks.shards[i], side);
	buf_free(&blocks.copy);
}
