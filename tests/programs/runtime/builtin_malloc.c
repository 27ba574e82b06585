/* A program with an allocator of its own, which leaves reallocarray to libc. */
#include <sys/mman.h>

#include "scenario.h"

#define POOL_BYTES (1 << 20)

static char *pool;
static size_t pool_used;

void *malloc(size_t size)
{
	void *block;

	if (!pool)
		pool = mmap(NULL, POOL_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			    -1, 0);
	block = pool + pool_used;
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

	puts(block >= pool && block < pool + POOL_BYTES ? "from the pool" : "from elsewhere");
}
