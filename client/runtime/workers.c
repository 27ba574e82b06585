#include "client/runtime/workers.h"

#include <signal.h>
#include <unistd.h>

#include "client/runtime/arena.h"
#include "client/runtime/contexts.h"

/* Each new thread looks at this many others, so finished ones cannot pile up between reports. */
#define CHECKED_BY_NEW_THREAD 3

static struct WIPED_ON_FORK {
	struct lock lock;
	struct worker *all, **next_to_check;
	unsigned side;
	struct stats finished;
} workers;

void workers_init(void)
{
	runtime_wipe_on_fork(&workers, sizeof workers);
}

static size_t streak_count(void)
{
	return heap_is_in_use() ? WORKER_STREAKS : 0;
}

static size_t worker_bytes(void)
{
	return sizeof(struct worker) + streak_count() * sizeof(struct streak);
}

NOINLINE void worker_end_streak(struct worker *worker, struct streak *streak)
{
	if (streak->context)
		context_count_streak(contexts_get(streak->context), worker->side, streak);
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

void workers_collect(unsigned side, bool hold)
{
	lock_take(&workers.lock);
	workers.side = !side;
	for (struct worker **link = &workers.all; *link;) {
		struct worker *worker = *link;

		if (reap(link))
			continue;
		lock_take(&worker->lock);
		end_streaks(worker);
		worker->side = !side;
		if (!hold)
			lock_release(&worker->lock);
		link = &worker->next;
	}
	if (!hold)
		lock_release(&workers.lock);
}

void workers_resume(void)
{
	for (struct worker *worker = workers.all; worker; worker = worker->next)
		lock_release(&worker->lock);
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
