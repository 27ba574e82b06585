/* A program with an allocator of its own, which leaves reallocarray to libc. */
#include "scenario.h"

static _Alignas(16) char pool[1 << 20];
static size_t pool_used;

void *malloc(size_t size)
{
	void *block = pool + pool_used;

	pool_used += (size + 15) / 16 * 16;
	return block;
}

void *calloc(size_t count, size_t size)
{
	return used(malloc(opaque(count * size)));
}

void *realloc(void *block, size_t size)
{
	return block ? memmove(malloc(size), block, size) : malloc(size);
}

void free(void *block)
{
}

int main(void)
{
	char *block = reallocarray(used(malloc(10)), 10, 10);

	puts(block >= pool && block < pool + sizeof pool ? "from the pool" : "from elsewhere");
}
