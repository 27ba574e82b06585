/* The allocator underneath: whichever would serve the program without the runtime. */
#pragma once

#include "proto/util/base.h"

struct allocator {
	void *(*malloc)(size_t size);
	void (*free)(void *block);
	void *(*calloc)(size_t count, size_t size);
	void *(*realloc)(void *block, size_t size);
	int (*posix_memalign)(void **block, size_t alignment, size_t size);
	void *(*aligned_alloc)(size_t alignment, size_t size);
	void *(*memalign)(size_t alignment, size_t size);
	void *(*valloc)(size_t size);
	void *(*pvalloc)(size_t size);
};

/* Usable from the first instruction on: each member starts as a stub that looks all of them up. */
extern struct allocator next_allocator __attribute__((visibility("hidden")));

void allocator_resolve(void);
void allocator_resolve_cxx(void);

/* Whether a function at this address is an operator new that ours passes calls to. */
bool allocator_is_operator_new(const void *function);

/* malloc and free, whatever else in the process has those names. */
void *tracked_malloc(size_t size);
void tracked_free(void *block);
