#include "client/runtime/core/arena.h"

#include <string.h>
#include <sys/mman.h>

#include "client/runtime/core/lock.h"

#define GRAIN ((size_t)64)
#define LARGEST_SMALL ((size_t)8192)
#define CHUNK_BYTES ((size_t)256 << 10)

struct free_block {
	struct free_block *next;
};

static struct WIPED_ON_FORK {
	struct lock lock;
	char *unused;
	size_t unused_bytes;
	struct free_block *free_lists[LARGEST_SMALL / GRAIN + 1];
} arena;

void arena_init(void)
{
	runtime_wipe_on_fork(&arena, sizeof arena);
}

static void *map_pages(size_t size)
{
	KEEP_ERRNO;
	void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (pages == MAP_FAILED)
		return NULL;
	madvise(pages, size, MADV_DONTFORK);
	return pages;
}

static size_t grains(size_t size)
{
	return (size + GRAIN - 1) / GRAIN;
}

static void *take(size_t size)
{
	struct free_block *block;

	if (size > LARGEST_SMALL)
		return map_pages(size);
	size = grains(size) * GRAIN;
	lock_take(&arena.lock);
	if ((block = arena.free_lists[grains(size)])) {
		arena.free_lists[grains(size)] = block->next;
	} else {
		if (arena.unused_bytes < size) {
			arena.unused = map_pages(CHUNK_BYTES);
			arena.unused_bytes = arena.unused ? CHUNK_BYTES : 0;
		}
		if ((block = (void *)arena.unused)) {
			arena.unused_bytes -= size;
			arena.unused += size;
		}
	}
	lock_release(&arena.lock);
	return block;
}

static void give_back(struct free_block *block, size_t size)
{
	if (size > LARGEST_SMALL) {
		munmap(block, size);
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

	if (size > LARGEST_SMALL && new_size > LARGEST_SMALL) {
		resized = mremap(block, size, new_size, MREMAP_MAYMOVE);
		return resized == MAP_FAILED ? NULL : resized;
	}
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
