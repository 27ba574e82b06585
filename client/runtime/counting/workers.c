#include "client/runtime/counting/workers.h"

#include <linux/membarrier.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "client/runtime/core/arena.h"
#include "client/runtime/core/contexts.h"

/* Each new thread looks at this many others, so finished ones cannot pile up between reports. */
#define CHECKED_BY_NEW_THREAD 3
#define STORES_LAND_NS 1000000

static struct WIPED_ON_FORK {
	struct lock lock;
	struct worker *all, **next_to_check;
	unsigned side;
	struct stats finished;
} workers;

void workers_init(void)
{
	runtime_wipe_on_fork(&workers, sizeof workers);
	if (heap_is_in_use())
		syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0);
}

static size_t streak_count(void)
{
	return heap_is_in_use() ? WORKER_STREAKS : 0;
}

static size_t worker_bytes(void)
{
	return sizeof(struct worker) + streak_count() * sizeof(struct streak);
}

static void count_streak(struct context *context, unsigned side, struct streak *streak)
{
	struct tally allocated = {streak->allocated, streak->allocated_bytes, streak->allocated, 0,
				  0};
	struct activity *activity;

	lock_take(&context->lock);
	if ((activity = context_open_side(context, side, streak->allocated))) {
		tally_add(&activity->allocated, &allocated);
		streak_append_freed(&activity->freed, &context->chain, streak);
	}
	lock_release(&context->lock);
	streak_empty(streak);
}

NOINLINE void worker_end_streak(struct worker *worker, struct streak *streak)
{
	if (streak->context)
		count_streak(contexts_get(streak->context), worker->side, streak);
}

/* Context numbers rise from 1, so streaks past their count have never been touched. */
static void end_streaks(struct worker *worker)
{
	for (size_t i = 0; i < MIN(streak_count(), contexts_count() + 1); i++)
		worker_end_streak(worker, &worker->streaks[i]);
}

static void add_counts(struct stats *sum, const struct stats *counts)
{
	for (size_t i = 0; i < STATS_FIELD_COUNT; i++)
		sum->field[i] += __atomic_load_n(&counts->field[i], __ATOMIC_RELAXED);
	for (size_t i = 0; i < STATS_CLASS_COUNT; i++)
		sum->by_class[i] += __atomic_load_n(&counts->by_class[i], __ATOMIC_RELAXED);
}

/* Folds the worker into the total and removes it, if its thread is gone. */
static bool reap(struct worker **link)
{
	KEEP_ERRNO;
	struct worker *worker = *link;

	if (tgkill(this_process.pid, worker->thread_id, 0) == 0 || errno != ESRCH)
		return false;
	end_streaks(worker);
	for (size_t i = 0; i < HEAP_CACHED_CLASSES; i++)
		if (worker->cache.lists[i].first)
			heap_spill(&worker->cache, i, SIZE_MAX);
	add_counts(&workers.finished, &worker->counts);
	*link = worker->next;
	if (workers.next_to_check == &worker->next)
		workers.next_to_check = link;
	memory_free(worker, worker_bytes());
	return true;
}

static void reap_some(void)
{
	for (size_t i = 0; i < CHECKED_BY_NEW_THREAD && workers.all; i++) {
		if (!workers.next_to_check || !*workers.next_to_check)
			workers.next_to_check = &workers.all;
		if (!reap(workers.next_to_check))
			workers.next_to_check = &(*workers.next_to_check)->next;
	}
}

COLD struct worker *workers_add(void)
{
	struct worker *worker;

	/* A vfork child would leave its parent's thread with a worker that looks finished. */
	if (!runtime_owns_process() || !(worker = arena_zeroed(worker_bytes())))
		return NULL;
	worker->thread_id = gettid();
	lock_take(&workers.lock);
	reap_some();
	worker->side = workers.side;
	worker->next = workers.all;
	workers.all = worker;
	lock_release(&workers.lock);
	return this_thread.worker = worker;
}

COLD void worker_wait(struct worker *worker)
{
	do {
		worker->inside = NULL;
		for (unsigned tries = 1; worker->paused; tries++)
			lock_back_off(tries);
		worker->inside = &this_thread;
	} while (worker->paused);
}

static void pause_worker(struct worker *worker)
{
	const struct thread_state *inside;

	worker->paused = true;
	/* Where a sandbox forbids the fence, time does its work: no store stays hidden that long.
	 */
	if (syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) < 0)
		syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = STORES_LAND_NS}, NULL);
	for (unsigned tries = 1; (inside = worker->inside) && inside != this_process.interrupted;
	     tries++)
		lock_back_off(tries);
}

void workers_collect(unsigned side, bool hold)
{
	lock_take(&workers.lock);
	workers.side = !side;
	for (struct worker **link = &workers.all; *link;) {
		struct worker *worker = *link;

		if (reap(link))
			continue;
		if (heap_is_in_use())
			pause_worker(worker);
		end_streaks(worker);
		worker->side = !side;
		if (!hold)
			worker->paused = false;
		link = &worker->next;
	}
	if (!hold)
		lock_release(&workers.lock);
}

void workers_resume(void)
{
	for (struct worker *worker = workers.all; worker; worker = worker->next)
		worker->paused = false;
	lock_release(&workers.lock);
}

void workers_add_counts(struct stats *sum)
{
	lock_take(&workers.lock);
	add_counts(sum, &workers.finished);
	for (const struct worker *worker = workers.all; worker; worker = worker->next)
		add_counts(sum, &worker->counts);
	lock_release(&workers.lock);
}
