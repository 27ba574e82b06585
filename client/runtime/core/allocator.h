/* The program's allocator: the one that would serve it without the runtime. */
#pragma once

#include "client/runtime/core/dynamic.h"

typedef size_t usable_size_function(void *block);

/* Every call reads this, so it shares its cache lines with nothing that is written. */
struct CACHE_LINE_ALIGNED allocator {
	void *(*malloc)(size_t size);
	void (*free)(void *block);
	void *(*calloc)(size_t count, size_t size);
	void *(*realloc)(void *block, size_t size);
	int (*posix_memalign)(void **block, size_t alignment, size_t size);
	void *(*aligned_alloc)(size_t alignment, size_t size);
	void *(*memalign)(size_t alignment, size_t size);
	void *(*valloc)(size_t size);
	void *(*pvalloc)(size_t size);
	usable_size_function *malloc_usable_size;
	void (*free_unsampled)(void *block); /* `free`, unless the statistics need every call */
	/* The realloc that the program calls. It is not ours if the program has its own. */
	void *(*programs_realloc)(void *block, size_t size);
};

/*
 * Can be called before any constructor: each member starts as a stub that calls allocator_resolve.
 */
extern struct allocator next_allocator HIDDEN;

/* The allocator's functions themselves, where next_allocator may have a guard around them. */
extern struct allocator bare_allocator HIDDEN;

/* Which function the program called to allocate. */
enum allocation_call {
	CALL_MALLOC,
	CALL_CALLOC,
	CALL_POSIX_MEMALIGN,
	CALL_ALIGNED_ALLOC,
	CALL_MEMALIGN,
	CALL_VALLOC,
	CALL_PVALLOC,
};

/* Fills in next_allocator, once. It asks the loader, so call it at start-up. */
void allocator_resolve(void);

/* Does so anew, for a program whose calls do not come here yet. The loader's list must hold still.
 */
void allocator_resolve_late(void);

void *allocator_call(enum allocation_call call, size_t size, size_t alignment);
void allocator_divert_every_free(void (*function)(void *block));

bool allocator_is_glibc(void);

/*
 * Whether the allocator has its own memalign and malloc_usable_size. libc's do not fit its blocks.
 */
bool allocator_is_complete(void);

/* Whether the program's calls to malloc come to the runtime. */
bool allocator_is_interposed(void);

/* Whether the executable defines malloc, other than as part of a sanitizer. */
bool allocator_is_built_in(void);

/* Whether the module holds jemalloc, tcmalloc or mimalloc, and exports their native functions. */
bool allocator_has_native_functions(const struct dynamic *module);

/* Whether the module is an allocator whose blocks are seen. It takes no lock. */
bool allocator_is_tracked(const struct link_map *module);

/* Whether this function is an operator new that a library exports. Stacks leave those out. */
bool allocator_is_operator_new(const void *function);
