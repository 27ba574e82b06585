#include "daemon/core/worker.h"

#include <assert.h>
#include <errno.h>
#include <string.h>

#include "proto/base/clock.h"

void worker_init(struct worker *worker, const char *name)
{
	*worker = (struct worker){.name = name,
				  .lock = PTHREAD_MUTEX_INITIALIZER,
				  .changed = PTHREAD_COND_INITIALIZER};
	STAILQ_INIT(&worker->waiting);
	STAILQ_INIT(&worker->finished);
}

int worker_start(struct worker *worker, void *(*run)(void *argument), void *argument,
		 struct problem *problem)
{
	int error;

	assert(worker->thread_count < WORKER_MAX_THREADS);
	if ((error = pthread_create(&worker->threads[worker->thread_count], NULL, run, argument)))
		return problem_set(problem, -error, "cannot start the %s thread: %s", worker->name,
				   strerror(error));
	pthread_setname_np(worker->threads[worker->thread_count++], worker->name);
	return 0;
}

static struct work *take_first(struct work_queue *queue)
{
	struct work *work = STAILQ_FIRST(queue);

	if (work)
		STAILQ_REMOVE_HEAD(queue, link);
	return work;
}

static void deliver(evutil_socket_t fd UNUSED, short events UNUSED, void *argument)
{
	struct worker *worker = argument;

	for (;;) {
		struct work *work;

		worker_lock(worker);
		work = take_first(&worker->finished);
		worker_unlock(worker);
		if (!work)
			return;
		worker->on_finished(work);
	}
}

void worker_ask_to_stop(struct worker *worker)
{
	worker_lock(worker);
	worker->stopping = true;
	worker_wake_and_unlock(worker);
}

void worker_stop(struct worker *worker)
{
	worker_ask_to_stop(worker);
	while (worker->thread_count)
		pthread_join(worker->threads[--worker->thread_count], NULL);
	deliver(-1, 0, worker);
	if (worker->has_finished)
		event_free(worker->has_finished);
}

bool worker_stop_within(struct worker *worker, int64_t timeout_ms)
{
	/* By the wall clock, since ThreadSanitizer does not know pthread_clockjoin_np. */
	struct timespec deadline = timespec_of_ms(wall_ms() + timeout_ms);

	assert(worker->thread_count == 1 && !worker->has_finished);
	worker_ask_to_stop(worker);
	if (pthread_timedjoin_np(worker->threads[0], NULL, &deadline) == 0)
		worker->thread_count = 0;
	return !worker->thread_count;
}

void worker_notify(struct worker *worker)
{
	pthread_cond_broadcast(&worker->changed);
}

bool worker_wait(struct worker *worker, int64_t deadline_ms)
{
	struct timespec deadline = timespec_of_ms(deadline_ms);

	if (deadline_ms == NO_DEADLINE)
		return pthread_cond_wait(&worker->changed, &worker->lock) == 0;
	return pthread_cond_clockwait(&worker->changed, &worker->lock, CLOCK_MONOTONIC,
				      &deadline) == 0;
}

void worker_wake_and_unlock(struct worker *worker)
{
	worker->woken = true;
	worker_notify(worker);
	worker_unlock(worker);
}

void worker_wake(struct worker *worker)
{
	worker_lock(worker);
	worker_wake_and_unlock(worker);
}

bool worker_sleep(struct worker *worker, int64_t deadline_ms)
{
	worker_lock(worker);
	while (!worker->woken && !worker->stopping && worker_wait(worker, deadline_ms))
		;
	worker->woken = false;
	worker_unlock(worker);
	return !worker->stopping;
}

bool worker_give(struct worker *worker, struct work *work, size_t limit)
{
	bool has_room;

	worker_lock(worker);
	if ((has_room = worker->waiting_weight + work->weight <= limit)) {
		STAILQ_INSERT_TAIL(&worker->waiting, work, link);
		worker->waiting_weight += work->weight;
		worker_notify(worker);
	}
	worker_unlock(worker);
	return has_room;
}

void *worker_take(struct worker *worker, int64_t deadline_ms)
{
	struct work *work;

	worker_lock(worker);
	while (STAILQ_EMPTY(&worker->waiting) && !worker->stopping &&
	       worker_wait(worker, deadline_ms))
		;
	if ((work = take_first(&worker->waiting))) {
		assert(worker->waiting_weight >= work->weight);
		worker->waiting_weight -= work->weight;
	}
	worker_unlock(worker);
	return work;
}

int worker_deliver_to(struct worker *worker, struct event_base *base,
		      void (*on_finished)(void *work), struct problem *problem)
{
	worker->on_finished = on_finished;
	worker->has_finished = evtimer_new(base, deliver, worker);
	return worker->has_finished ? 0 : problem_set(problem, -ENOMEM, "out of memory");
}

void worker_finish(struct worker *worker, struct work *work)
{
	worker_lock(worker);
	STAILQ_INSERT_TAIL(&worker->finished, work, link);
	worker_unlock(worker);
	event_active(worker->has_finished, 0, 0);
}
