#include "client/runtime/core/arena.h"

#include <string.h>

#include "client/runtime/core/lock.h"
#include "client/runtime/core/pages.h"
#include "client/runtime/core/sandbox.h"

#define GRAIN ((size_t)64)
#define LARGEST_SMALL ((size_t)8192)
#define FIRST_CHUNK_BYTES ((size_t)64 << 10)
#define LARGEST_CHUNK_BYTES ((size_t)2 << 20)

struct free_block {
	struct free_block *next;
};

static struct WIPED_ON_FORK {
	struct lock lock;
	char *unused;
	size_t unused_bytes, chunk_bytes;
	struct free_block *free_lists[LARGEST_SMALL / GRAIN + 1];
} arena;

void arena_init(void)
{
	runtime_wipe_on_fork(&arena, sizeof arena);
}

static size_t grains(size_t size)
{
	return (size + GRAIN - 1) / GRAIN;
}

/* With the lock. Chunks double, so that a small process maps little and a large one seldom. */
static void add_chunk(size_t bytes)
{
	char *chunk = pages_map(bytes);

	if (!chunk)
		return;
	arena.unused = chunk;
	arena.unused_bytes = bytes;
	arena.chunk_bytes = MIN(2 * bytes, LARGEST_CHUNK_BYTES);
}

/* Where a sandbox forbids mapping, large blocks come from the end of the chunk, for good. */
static void *take_large(size_t size)
{
	void *block = NULL;

	if (sandbox_allows(NEED_MAP))
		return pages_map(size);
	size = roundup(size, PAGE_BYTES);
	lock_take(&arena.lock);
	if (size <= arena.unused_bytes)
		block = arena.unused + (arena.unused_bytes -= size);
	lock_release(&arena.lock);
	return block;
}

static void *take(size_t size)
{
	struct free_block *block;

	if (size > LARGEST_SMALL)
		return take_large(size);
	size = grains(size) * GRAIN;
	lock_take(&arena.lock);
	if ((block = arena.free_lists[grains(size)])) {
		arena.free_lists[grains(size)] = block->next;
	} else {
		if (arena.unused_bytes < size)
			add_chunk(MAX(arena.chunk_bytes, FIRST_CHUNK_BYTES));
		if (arena.unused_bytes >= size) {
			block = (void *)arena.unused;
			arena.unused_bytes -= size;
			arena.unused += size;
		}
	}
	lock_release(&arena.lock);
	return block;
}

void arena_reserve(size_t bytes)
{
	lock_take(&arena.lock);
	if (arena.unused_bytes < bytes / 2)
		add_chunk(bytes);
	lock_release(&arena.lock);
}

static void give_back(struct free_block *block, size_t size)
{
	if (size > LARGEST_SMALL) {
		pages_unmap(block, size);
		return;
	}
	lock_take(&arena.lock);
	block->next = arena.free_lists[grains(size)];
	arena.free_lists[grains(size)] = block;
	lock_release(&arena.lock);
}

void *memory_resize(void *block, size_t size, size_t new_size)
{
	void *resized = NULL;

	if (new_size && !(resized = take(new_size)))
		return NULL;
	if (block && resized)
		memcpy(resized, block, MIN(size, new_size));
	if (block)
		give_back(block, size);
	return resized;
}

void *arena_zeroed(size_t size)
{
	void *block = take(size);

	if (block && size <= LARGEST_SMALL)
		memset(block, 0, size);
	return block;
}
