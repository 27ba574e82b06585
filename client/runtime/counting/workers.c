#include "client/runtime/counting/workers.h"

#include <linux/membarrier.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "client/runtime/core/arena.h"
#include "client/runtime/core/contexts.h"
#include "client/runtime/core/sandbox.h"
#include "client/runtime/core/settings.h"
#include "client/runtime/core/shared.h"

/* Each new thread looks at this many others, so finished ones cannot pile up between reports. */
#define CHECKED_BY_NEW_THREAD 3
#define STORES_LAND_NS 1000000

static struct WIPED_ON_FORK {
	struct lock lock;
	struct worker *all, **next_to_check;
	unsigned side;
	struct call_counts finished;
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

static bool is_gone(const struct worker *worker)
{
	KEEP_ERRNO;

	return worker->thread_id && sandbox_allows(NEED_IDS) &&
	       tgkill(this_process.pid, worker->thread_id, 0) < 0 && errno == ESRCH;
}

/* Folds the worker into the total and removes it, if its thread is gone. */
static bool reap(struct worker **link)
{
	struct worker *worker = *link;

	if (!is_gone(worker))
		return false;
	end_streaks(worker);
	for (size_t i = 0; i < HEAP_CACHED_CLASSES; i++)
		if (worker->cache.lists[i].first)
			heap_spill(&worker->cache, i, SIZE_MAX);
	call_counts_add(&workers.finished, &worker->counts);
	*link = worker->next;
	if (workers.next_to_check == &worker->next)
		workers.next_to_check = link;
	memory_free(worker, worker_bytes());
	return true;
}

/*
 * An entry of a shared table cannot be removed, so there a new thread goes on with the counts of a
 * finished one. Returns that worker, or NULL.
 */
static struct worker *check_some(void)
{
	for (size_t i = 0; i < CHECKED_BY_NEW_THREAD && workers.all; i++) {
		struct worker *worker;

		if (!workers.next_to_check || !*workers.next_to_check)
			workers.next_to_check = &workers.all;
		worker = *workers.next_to_check;
		if (settings.has_thread && reap(workers.next_to_check))
			continue;
		workers.next_to_check = &worker->next;
		if (!settings.has_thread && is_gone(worker))
			return worker;
	}
	return NULL;
}

static struct worker *add_new(void)
{
	struct worker *worker = arena_zeroed(worker_bytes());

	if (!worker)
		return NULL;
	if (!settings.has_thread) {
		if ((worker->shared =
			     shared_begin_entry(SHARED_CALLS, sizeof *worker->shared, false)))
			shared_end_entry();
		else
			shared_set_flags(SHARED_KNOWS_CALLS, false);
	}
	worker->side = workers.side;
	worker->next = workers.all;
	return workers.all = worker;
}

COLD struct worker *workers_add(void)
{
	bool may_ask = sandbox_allows(NEED_IDS);
	struct worker *worker;

	/* A vfork child would leave its parent's thread with a worker that looks finished. */
	if (may_ask && !runtime_owns_process())
		return NULL;
	lock_take(&workers.lock);
	if ((worker = check_some()) || (worker = add_new()))
		worker->thread_id = may_ask ? gettid() : 0;
	lock_release(&workers.lock);
	return this_thread.worker = worker;
}

COLD void worker_wait(struct worker *worker)
{
	/* A stray child has no reporter that would let it go on. */
	do {
		worker->inside = NULL;
		for (unsigned tries = 1; worker->paused && !this_process.is_stray; tries++)
			lock_back_off(tries);
		worker->inside = &this_thread;
	} while (worker->paused && !this_process.is_stray);
}

static void pause_worker(struct worker *worker)
{
	const struct thread_state *inside;

	worker->paused = true;
	/*
	 * Where a sandbox forbids the fence, time does its work: no store stays hidden that long.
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

void workers_add_counts(struct call_counts *sum)
{
	lock_take(&workers.lock);
	call_counts_add(sum, &workers.finished);
	for (const struct worker *worker = workers.all; worker; worker = worker->next)
		call_counts_add(sum, &worker->counts);
	lock_release(&workers.lock);
}

/* If a thread counts meanwhile, its next call makes its copy right again. */
void workers_republish(void)
{
	lock_take(&workers.lock);
	for (const struct worker *worker = workers.all; worker; worker = worker->next)
		if (worker->shared)
			*worker->shared = worker->counts;
	lock_release(&workers.lock);
}
