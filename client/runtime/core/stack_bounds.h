/*
 * Which memory a stack walk may read. A coroutine's first frame, or wrong unwind tables, can send
 * the walk to any address, and that must not crash the program.
 */
#pragma once

#include "client/runtime/core/runtime.h"

/* Readable for the length of one walk. */
struct readable {
	uintptr_t low, high;
};

/* Whether 8 bytes can be read there, as far as the sandbox lets us find out. */
bool memory_is_readable(uintptr_t address);

void stack_bounds_init(void);

struct readable stack_bounds_find(uintptr_t frame);

/* A range from the running thread's frame at this address upwards, of 16 bytes or more. */
static ALWAYS_INLINE struct readable stack_bounds_from(uintptr_t frame)
{
	if (LIKELY(frame >= this_thread.stack_low && frame < this_thread.stack_high))
		return (struct readable){frame, this_thread.stack_high};
	return stack_bounds_find(frame);
}

bool stack_bounds_move(struct readable *known, uintptr_t address);

/* Whether the word at this address can be read. If so, `known` now includes it. */
static ALWAYS_INLINE bool stack_can_read(struct readable *known, uintptr_t address)
{
	return LIKELY(address % sizeof address == 0) &&
	       (LIKELY(address - known->low < known->high - known->low) ||
		stack_bounds_move(known, address));
}
