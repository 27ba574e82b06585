/*
 * `run --idle`: which samples are watched, and how their blocks move into slots and out again.
 *
 * Slots are limited, so once half are in use only one new sample in 2^n is watched, and it then
 * stands for 2^n. That n is its thinning. It rises with the slots in use, and the estimates stay
 * unbiased because each block keeps the n that it was chosen with.
 */
#pragma once

#include "client/runtime/core/allocator.h"
#include "client/runtime/idle/slots.h"

/* The thinning of a sample that was not chosen. */
#define IDLE_PASSED_OVER 31

/* What a new block holds, if it may move at all. */
enum idle_content {
	IDLE_MUST_STAY,
	IDLE_EMPTY,
	IDLE_FILLED,
};

/*
 * From now on next_allocator takes blocks in slots too. `refusal` says why none may move; or NULL.
 */
void idle_start(const char *refusal);

/* No more blocks move, and later samples count as unknown. Forked children inherit this. */
void idle_turn_off(enum gap why);

/* Returns the block that the program gets for a sample: in a slot, or else the same. */
void *idle_place(void *block, size_t size, enum idle_content content, unsigned *thinning);

/* The allocator's own block for one that the program has. */
static inline void *idle_stand_in(void *block)
{
	const struct idle_slot *slot = slots_find(block);

	return slot ? slot->stand_in : block;
}

/* The same, and it frees the slot. */
void *idle_release(void *block);

/* Brings the stand-in up to date for a resize, which keeps at most `size` bytes. */
void idle_write_back(const struct idle_slot *slot, size_t size);
