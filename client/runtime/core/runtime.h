/* What the files of the runtime share. */
#pragma once

#include <stdatomic.h>
#include <sys/types.h>

#include "client/runtime/arch/cpu.h"
#include "client/runtime/core/orders.h"
#include "proto/model/gaps.h"
#include "proto/model/residency.h"

/*
 * A forked child counts apart from its parent, and cannot trust a lock that another thread held.
 * So all changing state lies in structs of this kind, which the kernel zeroes in the child.
 */
#define WIPED_ON_FORK __attribute__((aligned(LARGEST_PAGE_BYTES)))

struct thread_state {
	uint64_t countdown; /* bytes that may still go straight to the allocator */
	uint64_t banked;    /* the distance to the next sample, where every call must be seen */
	uint64_t random;    /* 0 until the first draw */
	struct worker *worker;
	struct peak_share *peak_share;
	uintptr_t stack_low, stack_high; /* known to be readable */
	uint64_t age_read_at, age_lasts; /* in cpu_ticks */
	int64_t age_ms;
	bool has_drawn;
	bool busy;   /* inside the runtime or the allocator: allocations are not the program's */
	bool locked; /* may hold one of our locks, which a signal handler must not wait for */
};

/* Initial-exec, because any other kind of thread-local variable may allocate. */
extern __thread struct thread_state this_thread HIDDEN __attribute__((tls_model("initial-exec")));

struct WIPED_ON_FORK process_state {
	_Atomic bool tracking;
	pid_t pid; /* tells a vfork child, which shares this memory, from its parent */
	bool forked;
	_Atomic bool has_unclaimed_blocks; /* see inheritance.h */
	bool is_stray; /* a child with its parent's state, whose locks nobody will release */
	_Atomic(struct shared_header *) table; /* NULL until it is needed */
	_Atomic int64_t
		next_check_ms; /* the age at which a sample looks after the table's delivery */
	int64_t started_wall_ms, started_ns;
	/* A thread that is exiting from a signal handler, and will never release its locks. */
	_Atomic(const struct thread_state *) interrupted;
	CACHE_LINE_ALIGNED _Atomic int64_t dropped;
	_Atomic int64_t gaps;
};

extern struct process_state this_process HIDDEN;

/* A forked child inherits it. */
EXPORT extern volatile struct runtime_switch __memprofd_switch;

static ALWAYS_INLINE void runtime_enter(void)
{
	this_thread.locked = true;
	atomic_signal_fence(memory_order_seq_cst);
}

static ALWAYS_INLINE void runtime_leave(void)
{
	atomic_signal_fence(memory_order_seq_cst);
	this_thread.locked = false;
}

/* Makes a call without counting the blocks that it allocates. */
#define UNTRACKED(call)                            \
	({                                         \
		bool was_busy_ = this_thread.busy; \
		this_thread.busy = true;           \
		__auto_type result_ = (call);      \
		this_thread.busy = was_busy_;      \
		result_;                           \
	})

/* Whether this process is profiled, and not a vfork child of one that is. */
bool runtime_owns_process(void);

/* Marks a WIPED_ON_FORK struct. Called before its first use. */
void runtime_wipe_on_fork(void *state, size_t size);

/* For the start-up: pages that cost nothing until written, and are wiped in a child. Or NULL. */
void *runtime_map_sparse(size_t size);

/* Has every answer warn that this process's profile lacks something. Makes no system call. */
void runtime_note_gap(enum gap gap);

/* Counts allocations that there was no room to record. */
void runtime_note_dropped(int64_t blocks);

/* Copies both of those to the shared table, if there is one. */
void runtime_publish_losses(void);

/* Without PSS and the parent. All is UNKNOWN if /proc cannot be read. */
struct residency runtime_residency(bool with_title);

/* Writes one line to standard error. */
void runtime_warn(const char *format, ...) PRINTF_LIKE(1, 2);
