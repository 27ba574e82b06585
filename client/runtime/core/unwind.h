/* Call stacks, from the unwind tables that every module has, with or without frame pointers. */
#pragma once

#include "client/runtime/core/modules.h"

#define MAX_FRAMES 128
#define FRAME_ADDRESS_BITS 48
#define FRAME_ADDRESS_MASK (((uint64_t)1 << FRAME_ADDRESS_BITS) - 1)

/*
 * A frame has a module's number in its upper bits, and an address in that module in the lower ones.
 */
struct call_stack {
	uint32_t depth;
	bool cut;
	uint64_t frames[MAX_FRAMES];
};

static inline struct wire_frame frame_unpack(uint64_t frame)
{
	return (struct wire_frame){frame >> FRAME_ADDRESS_BITS, frame & FRAME_ADDRESS_MASK};
}

/* 0 for an address in no module. */
static inline uint64_t frame_at(uintptr_t pc)
{
	unsigned module = pc ? modules_number_at(pc) : 0;

	return module ? (uint64_t)module << FRAME_ADDRESS_BITS | (pc - modules_bias(module)) : 0;
}

void unwind_init(void);

/*
 * Finds the callers of the function that has this frame address. The frames of the runtime and of
 * operator new are left out. It never faults: a stack that cannot be followed is marked as cut.
 */
void unwind(const void *frame_address, struct call_stack *stack);

/* A hash of the same stack, which is much faster to get. 0 if the stack has an unusual frame. */
uint64_t unwind_fingerprint(const void *frame_address);

void unwind_forget_module(unsigned number);
