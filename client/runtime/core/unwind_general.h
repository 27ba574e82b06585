/* One step of a stack walk by any rule that the tables can state, as for a signal frame. */
#pragma once

#include "client/runtime/core/eh_frame.h"
#include "client/runtime/core/stack_bounds.h"

/* The registers as they are in one frame. */
struct registers {
	uintptr_t values[REGISTER_COUNT];
	uint64_t known; /* a bit for each */
	struct readable readable;
};

/* Turns a frame's registers into its caller's. False if the caller cannot be found. */
bool unwind_general_step(struct registers *registers, const struct frame_row *row);
