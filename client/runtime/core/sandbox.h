/*
 * Which system calls the runtime may still make. Once the program has loaded a seccomp filter, a
 * call of ours that the filter does not expect can kill it. So the runtime reads each filter, and
 * asks here before every call that it makes after start-up. A forked child inherits the answers.
 */
#pragma once

#include <linux/filter.h>
#include <stdatomic.h>

#include "client/runtime/arch/attributes.h"

/* sandbox.c lists the calls behind each need. */
enum need {
	NEED_MAP = 1 << 0,	   /* mmap of private anonymous pages, and munmap */
	NEED_REMAP = 1 << 1,	   /* mremap */
	NEED_ADVICE = 1 << 2,	   /* madvise */
	NEED_STACK_PROBE = 1 << 3, /* rt_sigprocmask, which tells whether a page is readable */
	NEED_IDS = 1 << 4,	   /* getpid, gettid and tgkill */
	NEED_SLEEP = 1 << 5,	   /* nanosleep, futex and membarrier */
	NEED_CLOCK = 1 << 6,	   /* the time stamp counter, and the precise clocks */
	NEED_FILES = 1 << 7,	   /* opening and reading files, and readlink */
	NEED_DAEMON = 1 << 8,	   /* sockets, memfds and spool files */
	NEED_THREAD = 1 << 9,	   /* starting the reporter's thread, and its waits */
	NEED_PROTECT = 1 << 10,	   /* mprotect */
	NEED_ALL = (1 << 11) - 1,
	/* What it takes to hand a shared table to the daemon, and to stream a report. */
	NEEDS_OF_DELIVERY = NEED_ALL & ~(NEED_THREAD | NEED_PROTECT | NEED_SLEEP),
	NEEDS_OF_REPORT = NEEDS_OF_DELIVERY | NEED_SLEEP,
};

extern _Atomic unsigned sandbox_forbidden HIDDEN;

/* `needs` is one or several of enum need. */
static ALWAYS_INLINE bool sandbox_allows(unsigned needs)
{
	return LIKELY(!(atomic_load_explicit(&sandbox_forbidden, memory_order_relaxed) & needs));
}

/* The needs that a restriction takes away, and those of them whose calls it would kill. */
struct sandbox_loss {
	unsigned forbidden, fatal;
};

struct sandbox_loss sandbox_judge(const struct sock_fprog *filter);

/* A restriction holds for us from before its call, which can apply it to other threads too. */
void sandbox_begin_change(struct sandbox_loss loss);
void sandbox_end_change(struct sandbox_loss loss, bool has_succeeded);

/* Between those two: whether the kernel itself still allows it. */
bool sandbox_allowed_before(unsigned needs);

/* Whether a filter would kill the runtime in the next program, where it starts knowing nothing. */
bool sandbox_kills_next_runtime(void);
