/*
 * Symbols are looked up in a child process, so that a huge or malformed file can cost the daemon
 * neither its memory nor its life. The child is this program again, under another name.
 */
#pragma once

#include "proto/base/buf.h"
#include "proto/base/problem.h"
#include "proto/model/frame.h"

#define CHILD_NAME "memprofd-symbolizer"
#define CHILD_MAX_FILES 32

/* Its arguments. It reads 64-bit addresses from standard input, and answers as said below. */
enum {
	CHILD_ARG_MEMORY = 1,
	CHILD_ARG_QUALITY, /* the best to try for */
	CHILD_ARG_BUILD_ID,
	CHILD_ARG_FILES, /* the best first */
};

struct child_task {
	const char *build_id;
	const struct buf *files; /* paths, each ending with a NUL */
	const struct buf *addresses;
	int quality;
	int64_t timeout_ms, memory;
	const _Atomic bool *interrupted;
};

/* In the daemon. Returns 0, -EINTR if interrupted, -EAGAIN if it could not start, or -EIO. */
int child_run(const struct child_task *task, struct buf *answer, struct problem *problem);

int child_main(int argc, char **argv);

/* The child answers with this, and then with code_symbols for each address. */
static inline void child_code_module(struct coder *coder, struct module_info *module)
{
	module->code_address = code_optional(coder, module->code_address);
	module->is_system = code_flag(coder, module->is_system);
}
