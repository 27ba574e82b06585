/*
 * A thread beside the event loop, or a few that share their work. It has a lock, a way to sleep and
 * be woken, a queue of work for it, and a queue of finished work for the loop.
 */
#pragma once

#include <event2/event.h>
#include <pthread.h>
#include <sys/queue.h>

#include "proto/base/problem.h"

#define WORKER_MAX_THREADS 4

/* Deadlines are on the monotonic clock, in ms. */
#define NO_DEADLINE INT64_MAX

/* The first member of whatever is queued, so that a pointer to one is a pointer to the other. */
struct work {
	STAILQ_ENTRY(work) link;
	size_t weight; /* what it counts for against the queue's limit */
};

struct worker {
	const char *name; /* of its threads, as `top -H` shows it */
	pthread_t threads[WORKER_MAX_THREADS];
	size_t thread_count;
	_Atomic bool stopping;
	struct event *has_finished;
	void (*on_finished)(void *work);

	/* This guards the rest, and whatever else the owner shares with its threads. */
	pthread_mutex_t lock;
	pthread_cond_t changed;
	STAILQ_HEAD(work_queue, work) waiting, finished;
	size_t waiting_weight;
	bool woken;
};

void worker_init(struct worker *worker, const char *name);

/* Starts one more thread. `run` must return soon after `stopping` is set. */
int worker_start(struct worker *worker, void *(*run)(void *argument), void *argument,
		 struct problem *problem);

/* Sets `stopping`, and wakes the threads. */
void worker_ask_to_stop(struct worker *worker);

/*
 * Also waits for the threads, and then delivers their finished work. Any number may have started.
 */
void worker_stop(struct worker *worker);

/* For a single thread. False if it has not ended in time; the worker must then stay allocated. */
bool worker_stop_within(struct worker *worker, int64_t timeout_ms);

static inline void worker_lock(struct worker *worker)
{
	pthread_mutex_lock(&worker->lock);
}

static inline void worker_unlock(struct worker *worker)
{
	pthread_mutex_unlock(&worker->lock);
}

/* With the lock held. Ends every worker_wait, so that each caller checks its condition again. */
void worker_notify(struct worker *worker);

/* With the lock held. False at the deadline. */
bool worker_wait(struct worker *worker, int64_t deadline_ms);

/* Ends a worker_sleep, or else the next one. */
void worker_wake(struct worker *worker);
void worker_wake_and_unlock(struct worker *worker);

/* Until the deadline, or until woken. False when stopping. */
bool worker_sleep(struct worker *worker, int64_t deadline_ms);

/* Queues work, unless the weight of all that waits would pass `limit`. */
bool worker_give(struct worker *worker, struct work *work, size_t limit);

/* The oldest work that waits. If there is none, NULL at the deadline or when stopping. */
void *worker_take(struct worker *worker, int64_t deadline_ms);

/* Has the loop call `on_finished` for all that is passed to worker_finish. */
int worker_deliver_to(struct worker *worker, struct event_base *base,
		      void (*on_finished)(void *work), struct problem *problem);
void worker_finish(struct worker *worker, struct work *work);
