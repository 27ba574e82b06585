/* The globs of --focus, --skip and the wrappers, which match a function, a module or a file. */
#pragma once

#include "proto/base/buf.h"

struct frame_names {
	const char *function;	   /* as stacks_name has it */
	const char *module, *file; /* or NULL */
};

/* `scratch` only saves allocations between calls. */
bool frame_globs_match(const char *const *globs, size_t count, const struct frame_names *frame,
		       struct buf *scratch);
