/*
 * An allocator with C23's sized frees, which none of Debian 12's has. It checks each size, and gets
 * its memory as many such libraries do.
 */
#include "scenario.h"

#define HEADER_BYTES 4096

void *__libc_memalign(size_t alignment, size_t size);
void __libc_free(void *block);

size_t malloc_usable_size(void *block)
{
	return ((size_t *)block)[-1];
}

void *memalign(size_t alignment, size_t size)
{
	char *block = __libc_memalign(HEADER_BYTES, HEADER_BYTES + size);

	REQUIRE(block && alignment <= HEADER_BYTES);
	((size_t *)(block + HEADER_BYTES))[-1] = size;
	return block + HEADER_BYTES;
}

void *aligned_alloc(size_t alignment, size_t size)
{
	return memalign(alignment, size);
}

void *malloc(size_t size)
{
	return memalign(16, size);
}

void *calloc(size_t count, size_t size)
{
	return memset(memalign(16, count * size), 0, count * size);
}

static void release(void *block)
{
	if (block)
		__libc_free((char *)block - HEADER_BYTES);
}

void free(void *block)
{
	release(block);
}

void *realloc(void *block, size_t size)
{
	void *moved = memalign(16, size);

	if (block)
		memcpy(moved, block,
		       size < malloc_usable_size(block) ? size : malloc_usable_size(block));
	release(block);
	return moved;
}

void free_sized(void *block, size_t size)
{
	REQUIRE(size == malloc_usable_size(block));
	release(block);
}

void free_aligned_sized(void *block, size_t alignment, size_t size)
{
	REQUIRE(size == malloc_usable_size(block) && (size_t)block % alignment == 0);
	release(block);
}
