/* What the files of the runtime share. */
#pragma once

#include <sys/types.h>

#include "proto/util/base.h"

#define EXPORT __attribute__((visibility("default")))
#define COLD __attribute__((cold, noinline))
#define NOINLINE __attribute__((noinline))
#define ALWAYS_INLINE inline __attribute__((always_inline))

#define PAGE_BYTES ((size_t)4096)
#define CACHE_LINE_ALIGNED __attribute__((aligned(64)))

/*
 * A forked child must ignore its parent's blocks, and cannot trust a lock that another thread held.
 * So all changing state lies in structs of this kind, which the kernel zeroes in the child.
 */
#define WIPED_ON_FORK __attribute__((aligned(4096)))

struct thread_state {
	int64_t countdown;		 /* bytes until the next sample */
	uint64_t random;		 /* 0 until the first draw */
	uintptr_t stack_low, stack_high; /* known to be readable */
	bool busy;   /* inside the runtime or the allocator: allocations are not the program's */
	bool locked; /* holds one of our locks, which a signal handler must not wait for */
};

/* Initial-exec, because any other kind of thread-local variable may allocate. */
extern __thread struct thread_state this_thread
	__attribute__((tls_model("initial-exec"), visibility("hidden")));

struct WIPED_ON_FORK process_state {
	_Atomic bool tracking;
	pid_t pid; /* tells a vfork child, which shares this memory, from its parent */
	bool forked;
	int64_t started_wall_ms, started_ms;
	_Atomic int64_t dropped;
};

extern struct process_state this_process __attribute__((visibility("hidden")));

/*
 * Reads the settings and starts tracking, once the C library is ready. Returns whether it tracks.
 */
bool runtime_start(void);

/* Whether this process is profiled, and not a vfork child of one that is. */
bool runtime_owns_process(void);

/* Marks a WIPED_ON_FORK struct. Called before its first use. */
void runtime_wipe_on_fork(void *state, size_t size);

/* Writes one line to standard error. */
void runtime_warn(const char *format, ...) PRINTF_LIKE(1, 2);
