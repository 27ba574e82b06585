/* The C allocation functions. Most calls go straight to the allocator; track.c handles the rest. */
#include <malloc.h>
#include <stdlib.h>

#include "client/runtime/counting/heap_blocks.h"
#include "client/runtime/interpose/track.h"

/* The exported functions jump to these, so the first return address is in the program. */
static NOINLINE void *due_malloc(size_t size)
{
	return FROM_THIS_FRAME(track_allocate, CALL_MALLOC, size, 0);
}

static NOINLINE void *due_allocation(enum allocation_call call, size_t size, size_t alignment)
{
	return FROM_THIS_FRAME(track_allocate, call, size, alignment);
}

static NOINLINE void *due_realloc(void *block, size_t size)
{
	return FROM_THIS_FRAME(track_reallocate, block, size);
}

#define ALLOCATE(call, size, alignment, pass_on) \
	(track_is_due(size) ? due_allocation(call, size, alignment) : (pass_on))

void *tracked_malloc(size_t size)
{
	return track_is_due(size) ? due_malloc(size) : next_allocator.malloc(size);
}

void tracked_free(void *block)
{
	if (UNLIKELY(blocks_may_hold(block)))
		track_free(block);
	else
		next_allocator.free_unsampled(block);
}

void *tracked_memalign(size_t alignment, size_t size)
{
	return ALLOCATE(CALL_MEMALIGN, size, alignment, next_allocator.memalign(alignment, size));
}

EXPORT void *malloc(size_t size) __attribute__((alias("tracked_malloc")));
EXPORT void free(void *block) __attribute__((alias("tracked_free")));
EXPORT void *memalign(size_t alignment, size_t size) __attribute__((alias("tracked_memalign")));

EXPORT void *calloc(size_t count, size_t size)
{
	size_t bytes;

	if (__builtin_mul_overflow(count, size, &bytes))
		return next_allocator.calloc(count, size);
	return ALLOCATE(CALL_CALLOC, bytes, 0, next_allocator.calloc(count, size));
}

EXPORT void *realloc(void *block, size_t size)
{
	/*
	 * Lua, for one, allocates this way. glibc's realloc takes a long way round to its malloc.
	 */
	if (!block)
		return tracked_malloc(size);
	if (track_is_due(size))
		return due_realloc(block, size);
	if (LIKELY(!blocks_may_hold(block)))
		return next_allocator.realloc(block, size);
	return track_reallocate_unsampled(block, size);
}

/*
 * A program that defines realloc may not define reallocarray, so this calls the program's realloc.
 */
EXPORT void *reallocarray(void *block, size_t count, size_t size)
{
	if (__builtin_mul_overflow(count, size, &size)) {
		errno = ENOMEM;
		return NULL;
	}
	return next_allocator.programs_realloc(block, size);
}

EXPORT int posix_memalign(void **out, size_t alignment, size_t size)
{
	void *block;

	if (alignment < sizeof block || !powerof2(alignment))
		return next_allocator.posix_memalign(out, alignment, size);
	block = ALLOCATE(CALL_POSIX_MEMALIGN, size, alignment,
			 allocator_call(CALL_POSIX_MEMALIGN, size, alignment));
	if (!block && size)
		return ENOMEM;
	*out = block;
	return 0;
}

EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
	return ALLOCATE(CALL_ALIGNED_ALLOC, size, alignment,
			next_allocator.aligned_alloc(alignment, size));
}

EXPORT void *valloc(size_t size)
{
	return ALLOCATE(CALL_VALLOC, size, PAGE_BYTES, next_allocator.valloc(size));
}

EXPORT void *pvalloc(size_t size)
{
	return ALLOCATE(CALL_PVALLOC, size, PAGE_BYTES, next_allocator.pvalloc(size));
}

EXPORT size_t malloc_usable_size(void *block)
{
	return heap_owns(block) ? heap_blocks_size(block)
				: next_allocator.malloc_usable_size(block);
}
