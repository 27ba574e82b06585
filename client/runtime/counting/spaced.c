#include "client/runtime/counting/spaced.h"

#include "client/runtime/core/runtime.h"
#include "client/runtime/counting/counters.h"

/* No allocator can serve more than this, and smaller sizes do not overflow when rounded up. */
#define LARGEST_BYTES ((size_t)1 << 60)

size_t spaced_size(size_t size)
{
	return size > LARGEST_BYTES ? size : roundup(size, LINE_BYTES);
}

void *spaced_allocate(enum allocation_call call, size_t size, size_t alignment)
{
	size_t unit = call == CALL_PVALLOC ? PAGE_BYTES : LINE_BYTES;
	void *block;

	if (size > LARGEST_BYTES)
		return allocator_call(call, size, alignment);
	block = next_allocator.memalign(MAX(alignment, LINE_BYTES), roundup(MAX(size, 1), unit));
	/* mi_recalloc expects the spare bytes of a zeroed block to be zero too. */
	if (block && call == CALL_CALLOC)
		uncounted_zero(block, next_allocator.malloc_usable_size(block));
	return block;
}

void *spaced_allocate_to_grow(size_t size)
{
	void *block =
		size < LARGEST_BYTES ? spaced_allocate(CALL_MALLOC, size + size / 4, 0) : NULL;

	return block ? block : spaced_allocate(CALL_MALLOC, size, 0);
}

bool spaced_fits(void *block, size_t size)
{
	size_t room = next_allocator.malloc_usable_size(block) & ~(LINE_BYTES - 1);

	return (uintptr_t)block % LINE_BYTES == 0 && size <= room && size >= room / 2;
}
