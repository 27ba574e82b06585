/*
 * A slot is a mapping for one block, with unmapped pages around it, so that the kernel accounts for
 * it alone. The allocator's block stays allocated as its stand-in, and is what the allocator gets
 * whenever the program passes the slot's block. So its sizes and statistics do not change.
 *
 * A forked child inherits the slots, since it may free their blocks. Nothing here takes a lock.
 */
#pragma once

#include "client/runtime/core/runtime.h"

/* Moving larger blocks would cost their huge pages, and make realloc copy them. */
#define SLOT_LARGEST_BLOCK ((size_t)128 << 10)

/* Times are on the monotonic clock. After the placing, only the scan writes the atomic ones. */
struct idle_slot {
	_Atomic(void *) block; /* NULL while the slot is free */
	void *stand_in;
	_Atomic int64_t quiet_since_ms, quiet_until_ms; /* nothing touched it in between */
	_Atomic int64_t rested_ms;			/* the sum of all such times */
	_Atomic bool is_unknown;
	_Atomic bool was_unused; /* at the last scan, and ever since */
	bool is_mapped;
	uint8_t thinning; /* see idle.h */
};

/* Where slots can be. It is not reserved, so other mappings may lie there too. */
extern struct slot_region {
	uintptr_t start, size;
} slot_region HIDDEN;

static ALWAYS_INLINE bool slots_may_hold(const void *address)
{
	return (uintptr_t)address - slot_region.start < slot_region.size;
}

/* Allows this many mappings, up to a limit of its own. Returns how many, or 0 without memory. */
unsigned slots_init(unsigned most);

unsigned slots_in_use(void);

/* A slot whose block has `room` bytes, aligned like the stand-in. NULL if none can be had. */
struct idle_slot *slots_take(void *stand_in, size_t room, unsigned thinning);
void slots_release(struct idle_slot *slot);

/* The slot of this block, or NULL. */
struct idle_slot *slots_find(const void *block);

/* Visits the blocks whose stand-ins lie in this range, which no other thread may be using. */
void slots_visit_stand_ins(const void *start, size_t size, void (*visit)(void *block));

/* The rest is for the scan. The mapped slot that has this address, in use or not; or NULL. */
struct idle_slot *slots_around(uintptr_t address);

/* Has the kernel forget that the slot's pages were touched. False if it refuses. */
bool slots_clear(const struct idle_slot *slot);

/* Gives the pages back, unless the slot has been taken again. */
void slots_unmap(struct idle_slot *slot);
