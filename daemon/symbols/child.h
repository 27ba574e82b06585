/*
 * Symbols are looked up in a child process, so that a huge or malformed file cannot crash the
 * daemon or use up its memory. The child is memprofd itself, started under another name.
 */
#pragma once

#include "proto/base/buf.h"
#include "proto/base/problem.h"
#include "proto/model/frame.h"

#define CHILD_NAME "memprofd-symbolizer"
#define CHILD_MAX_FILES 32

/* The child's arguments. It reads 64-bit addresses from standard input. */
enum {
	CHILD_ARG_MEMORY = 1,
	CHILD_ARG_QUALITY, /* the highest quality to try */
	CHILD_ARG_BUILD_ID,
	CHILD_ARG_FILES, /* the most trusted first */
};

struct child_task {
	const char *build_id;
	const struct buf *files; /* paths, each ending with a NUL */
	const struct buf *addresses;
	int quality;
	int64_t timeout_ms, memory;
	const _Atomic bool *interrupted;
};

/* Runs the child. Returns 0, -EINTR if interrupted, -EAGAIN if it could not start, or -EIO. */
int child_run(const struct child_task *task, struct buf *answer, struct problem *problem);

int child_main(int argc, char **argv);

/* The child's answer starts with these values. After them comes code_symbols for each address. */
static inline void child_code_module(struct coder *coder, struct module_info *module)
{
	module->code_address = code_optional(coder, module->code_address);
	module->is_system = code_flag(coder, module->is_system);
}
