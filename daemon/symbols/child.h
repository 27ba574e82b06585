/*
 * Symbols are looked up and downloaded in a child process, so that a huge or malformed file cannot
 * crash the daemon or use up its memory. The child is memprofd itself, started under another name.
 */
#pragma once

#include "proto/base/buf.h"
#include "proto/base/problem.h"
#include "proto/formats/elf.h"
#include "proto/model/frame.h"

#define CHILD_NAME "memprofd-symbolizer"
#define CHILD_MAX_FILES 32
/* The child leaves the remaining addresses for another run once its answer is this large. */
#define CHILD_ENOUGH_BYTES ((size_t)8 << 20)

#define JOB_DEBUG_INFO "debug-info"
#define JOB_SYMBOL_TABLE "symbol-table"
#define JOB_FETCH "fetch"

enum {
	CHILD_ARG_MEMORY = 1,
	CHILD_ARG_JOB,
	CHILD_ARG_BUILD_ID,
	CHILD_ARG_REST,
};

/* A lookup reads 64-bit addresses from standard input. */
enum {
	LOOKUP_ARG_UID = CHILD_ARG_REST,
	LOOKUP_ARG_MODULE_PATH,
	LOOKUP_ARG_SPARE_PARTS,
	LOOKUP_ARG_FILES, /* the most trusted first */
};

enum {
	FETCH_ARG_SERVERS = CHILD_ARG_REST,
	FETCH_ARG_CACHE,
	FETCH_ARG_TARGET,
	FETCH_ARG_MAX_SIZE,
	FETCH_ARG_COUNT,
};

struct child_task {
	const char *job, *build_id;
	const struct buf *arguments; /* the rest, each ending with a NUL */
	struct slice input;
	int64_t timeout_ms, memory;
	const char *timeout_setting;
	const _Atomic bool *interrupted;
};

static inline void child_add_argument(struct buf *arguments, const char *text)
{
	buf_put(arguments, text, strlen(text) + 1);
}

/*
 * Runs the child. Returns 0, -EINTR if interrupted, -EAGAIN if it could not start, -ETIME, or -EIO.
 */
int child_run(const struct child_task *task, struct buf *answer, struct problem *problem);

int child_main(int argc, char **argv);

/* The child's jobs. They return whether `out` is a whole answer. */
bool child_look_up(int argc, char **argv, struct buf *out);
bool child_fetch(int argc, char **argv, struct buf *out); /* its answer is one byte, an errno */

/* A lookup's answer starts with this. Then come the first `count` locations. */
struct lookup_summary {
	struct module_info module;
	int64_t count;
	const char *lacks; /* the build id of a file that a server might have; or "" */
	const char *fault; /* what could not be read, and what to do about it; or "" */
};

static inline void child_code_summary(struct coder *coder, struct lookup_summary *summary)
{
	summary->module.code_address = code_optional(coder, summary->module.code_address);
	summary->module.is_system = code_flag(coder, summary->module.is_system);
	summary->count = code_count(coder, summary->count);
	summary->lacks = code_text(coder, summary->lacks, BUILD_ID_TEXT_SIZE - 1);
	summary->fault = code_text(coder, summary->fault, FRAME_MAX_TEXT);
}

/* Returns the start of a function that has no name, or 0. */
static inline uint64_t child_code_location(struct coder *coder, struct symbols *symbols,
					   uint64_t function_start)
{
	code_symbols(coder, symbols);
	return code_bits(coder, function_start);
}
