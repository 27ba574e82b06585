/* The allocator underneath: whichever would serve the program without the runtime. */
#pragma once

#include "client/runtime/arch/attributes.h"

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
	size_t (*malloc_usable_size)(void *block);
	void (*free_unsampled)(void *block); /* `free`, unless that is diverted */
};

/* Usable from the first instruction on: each member starts as a stub that looks all of them up. */
extern struct allocator next_allocator HIDDEN;

/* The function that the program asked for a new block. */
enum allocation_call {
	CALL_MALLOC,
	CALL_CALLOC,
	CALL_POSIX_MEMALIGN,
	CALL_ALIGNED_ALLOC,
	CALL_MEMALIGN,
	CALL_VALLOC,
	CALL_PVALLOC,
};

void allocator_resolve(void);
void allocator_resolve_cxx(void);

void *allocator_call(enum allocation_call call, size_t size, size_t alignment);
void allocator_divert_every_free(void (*function)(void *block));

bool allocator_is_glibc(void);

/* Whether its memalign and malloc_usable_size are its own, and so can be used on its blocks. */
bool allocator_is_complete(void);

/* Whether the program's calls to malloc come to the runtime. */
bool allocator_is_interposed(void);

/* Whether a function at this address is an operator new that ours passes calls to. */
bool allocator_is_operator_new(const void *function);

/* The loaded module that holds an address, or NULL. */
struct link_map *module_of(const void *address);
