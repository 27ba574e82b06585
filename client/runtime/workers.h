/*
 * What each thread keeps for itself, where every call is seen. A thread allocates until its very
 * last instruction, after any destructor of ours could run, so others clear up once it is gone.
 */
#pragma once

#include "client/runtime/counting/heap.h"
#include "client/runtime/counting/streak.h"
#include "client/runtime/lock.h"

#define WORKER_STREAKS 1024

struct worker {
	struct worker *next;
	pid_t thread_id;
	struct stats counts; /* written by its thread alone, without a lock */

	/* Only with the runtime's own heap. */
	struct heap_cache cache;
	struct lock lock; /* for the rest; only a report competes for it */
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

/* Hands a streak to its context. With the worker's lock. */
void worker_end_streak(struct worker *worker, struct streak *streak);

/*
 * Ends every streak on `side`, and sends later ones to the other. With `hold`, threads then wait at
 * their next call until workers_resume.
 */
void workers_collect(unsigned side, bool hold);
void workers_resume(void);

/* The sum of the counts of all threads, past and present. */
void workers_add_counts(struct stats *sum);
