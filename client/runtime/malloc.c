/* The C allocation functions. */
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

#include "client/runtime/allocator.h"
#include "client/runtime/track.h"

/* The functions that return a block: X(name, parameters, arguments). */
#define ALLOCATING(X)                                                        \
	X(malloc, (size_t size), (size))                                     \
	X(calloc, (size_t count, size_t size), (count, size))                \
	X(realloc, (void *block, size_t size), (block, size))                \
	X(aligned_alloc, (size_t alignment, size_t size), (alignment, size)) \
	X(memalign, (size_t alignment, size_t size), (alignment, size))      \
	X(valloc, (size_t size), (size))                                     \
	X(pvalloc, (size_t size), (size))

/* glibc 2.34 and later allocate in dlsym only when it fails, and libc has all of these. */
COLD void allocator_resolve(void)
{
	int saved_errno = errno;

	next_allocator.free = dlsym(RTLD_NEXT, "free");
	next_allocator.posix_memalign = dlsym(RTLD_NEXT, "posix_memalign");
#define X(name, parameters, arguments) next_allocator.name = dlsym(RTLD_NEXT, #name);
	ALLOCATING(X)
#undef X
	errno = saved_errno;
}

#define X(name, parameters, arguments)                \
	static COLD void *first_##name parameters     \
	{                                             \
		allocator_resolve();                  \
		return next_allocator.name arguments; \
	}
ALLOCATING(X)
#undef X

static COLD int first_posix_memalign(void **block, size_t alignment, size_t size)
{
	allocator_resolve();
	return next_allocator.posix_memalign(block, alignment, size);
}

static COLD void first_free(void *block)
{
	/* dlsym itself frees the message of an earlier failure. */
	static __thread __attribute__((tls_model("initial-exec"))) volatile bool resolving;

	if (resolving || !block)
		return;
	resolving = true;
	allocator_resolve();
	next_allocator.free(block);
}

struct allocator next_allocator = {
#define X(name, parameters, arguments) .name = first_##name,
	ALLOCATING(X)
#undef X
		.posix_memalign = first_posix_memalign,
	.free = first_free,
};

static NOINLINE void *sampled_malloc(size_t size)
{
	return SAMPLED(size, next_allocator.malloc(size));
}

void *tracked_malloc(size_t size)
{
	return track_is_due(size) ? sampled_malloc(size) : next_allocator.malloc(size);
}

static NOINLINE void sampled_free(void *block)
{
	track_free(block);
	next_allocator.free(block);
}

void tracked_free(void *block)
{
	if (UNLIKELY(blocks_may_hold(block)))
		sampled_free(block);
	else
		next_allocator.free(block);
}

EXPORT void *malloc(size_t size) __attribute__((alias("tracked_malloc")));
EXPORT void free(void *block) __attribute__((alias("tracked_free")));

EXPORT void *calloc(size_t count, size_t size)
{
	return TRACKED(count * size, next_allocator.calloc(count, size));
}

/* A realloc is a free and a new allocation, even where the block stays in place. */
static ALWAYS_INLINE void *reallocate(void *block, size_t size, bool set_aside)
{
	void *moved = next_allocator.realloc(block, size);

	if (set_aside)
		track_settle(block, moved || !size);
	return moved;
}

EXPORT void *realloc(void *block, size_t size)
{
	bool set_aside = UNLIKELY(blocks_may_hold(block)) && track_set_aside(block);

	return TRACKED(size, reallocate(block, size, set_aside));
}

EXPORT void *reallocarray(void *block, size_t count, size_t size)
{
	if (__builtin_mul_overflow(count, size, &size)) {
		errno = ENOMEM;
		return NULL;
	}
	return realloc(block, size);
}

EXPORT int posix_memalign(void **block, size_t alignment, size_t size)
{
	int error;

	TRACKED(size,
		(error = next_allocator.posix_memalign(block, alignment, size)) ? NULL : *block);
	return error;
}

EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
	return TRACKED(size, next_allocator.aligned_alloc(alignment, size));
}

EXPORT void *memalign(size_t alignment, size_t size)
{
	return TRACKED(size, next_allocator.memalign(alignment, size));
}

EXPORT void *valloc(size_t size)
{
	return TRACKED(size, next_allocator.valloc(size));
}

EXPORT void *pvalloc(size_t size)
{
	return TRACKED(size, next_allocator.pvalloc(size));
}
