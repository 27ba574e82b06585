/* Call stacks, from the unwind tables that every module has, with or without frame pointers. */
#pragma once

#include "client/runtime/core/modules.h"

#define MAX_FRAMES 128
#define FRAME_ADDRESS_BITS 48
#define FRAME_ADDRESS_MASK (((uint64_t)1 << FRAME_ADDRESS_BITS) - 1)

/* Each frame is a module's number above an address within that module. */
struct call_stack {
	uint32_t depth;
	bool cut;
	uint64_t frames[MAX_FRAMES];
};

static inline struct wire_frame frame_unpack(uint64_t frame)
{
	return (struct wire_frame){frame >> FRAME_ADDRESS_BITS, frame & FRAME_ADDRESS_MASK};
}

void unwind_init(void);

/*
 * The stack of the callers of the function whose frame address this is, without the runtime's own
 * frames and operator new's.
 */
void unwind(const void *frame_address, struct call_stack *stack);

/* A hash that differs wherever that stack would, in a fraction of the time. 0 if there is none. */
uint64_t unwind_fingerprint(const void *frame_address);

void unwind_forget_module(unsigned number);
