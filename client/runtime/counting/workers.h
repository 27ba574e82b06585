/*
 * What each thread keeps for itself, where every call is seen. A thread allocates until its very
 * last instruction, after any destructor of ours could run, so others clear up once it is gone.
 */
#pragma once

#include "client/runtime/core/lock.h"
#include "client/runtime/counting/heap.h"
#include "client/runtime/counting/streak.h"

#define WORKER_STREAKS 1024

struct worker {
	struct worker *next;
	pid_t thread_id;
	struct call_counts counts;  /* written by its thread alone, without a lock */
	struct call_counts *shared; /* their copy in the shared table, or NULL */

	/* Only with the runtime's own heap. */
	struct heap_cache cache;
	/* Its thread and a report take turns at the rest. */
	_Atomic(const struct thread_state *) inside;
	_Atomic bool paused;
	unsigned side;
	struct streak streaks[];
};

void workers_init(void);
struct worker *workers_add(void);

/* This thread's. NULL without memory. */
static ALWAYS_INLINE struct worker *worker_get(void)
{
	return LIKELY(this_thread.worker) ? this_thread.worker : workers_add();
}

void worker_wait(struct worker *worker);

/* No atomic operation and no fence: a report has the kernel put one on every running thread. */
static ALWAYS_INLINE void worker_enter(struct worker *worker)
{
	atomic_store_explicit(&worker->inside, &this_thread, memory_order_relaxed);
	atomic_signal_fence(memory_order_seq_cst);
	if (UNLIKELY(atomic_load_explicit(&worker->paused, memory_order_acquire)))
		worker_wait(worker);
}

static ALWAYS_INLINE void worker_leave(struct worker *worker)
{
	atomic_store_explicit(&worker->inside, NULL, memory_order_release);
}

/* Hands a streak to its context, from inside the worker. */
void worker_end_streak(struct worker *worker, struct streak *streak);

/*
 * Ends every streak on `side`, and sends later ones to the other. With `hold`, threads then wait at
 * their next call until workers_resume.
 */
void workers_collect(unsigned side, bool hold);
void workers_resume(void);

/* The sum of the counts of all threads, past and present. */
void workers_add_counts(struct call_counts *sum);

/* Copies each thread's counts to the shared table. */
void workers_republish(void);
