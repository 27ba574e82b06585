#include "daemon/core/pacer.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/core/log.h"
#include "proto/base/clock.h"
#include "proto/model/mib.h"

#define FIRST_RETRY_MS SECOND_MS
#define MAX_RETRY_MS (5 * MINUTE_MS)
#define MAX_RETRY_INTERVALS 5
#define LAST_TURN_MS (2 * SECOND_MS)

/* So that a fleet that starts, or finds its collector back, at one moment does not stay in step. */
static int64_t between(int64_t least, int64_t most)
{
	return least + arc4random_uniform((uint32_t)MIN(most - least + 1, INT32_MAX));
}

static int64_t pause_ms(int64_t interval_ms, int failures)
{
	int64_t most_ms = MIN(MAX_RETRY_INTERVALS * interval_ms, MAX_RETRY_MS);

	if (!failures)
		return between(interval_ms - interval_ms / 10, interval_ms + interval_ms / 10);
	most_ms = MIN(most_ms, MIN(FIRST_RETRY_MS, interval_ms) << MIN(failures - 1, 20));
	return between(most_ms / 2, most_ms);
}

/* With the lock held. */
static bool wait_until(struct pacer *pacer, int64_t deadline_ms)
{
	struct timespec deadline = timespec_of_ms(deadline_ms);

	return pthread_cond_clockwait(&pacer->changed, &pacer->lock, CLOCK_MONOTONIC, &deadline) ==
	       0;
}

static bool take_turn(struct pacer *pacer, int failures)
{
	struct problem problem = {0};
	bool worked;

	pacer->woken = false;
	pthread_mutex_unlock(&pacer->lock);
	worked = pacer->task(pacer->argument, &problem) >= 0;
	if (worked && failures)
		log_line("can %s again", pacer->what);
	else if (!worked && !failures && !pacer->cancelled)
		log_line("cannot %s, and will keep trying: %s%s%s", pacer->what, problem.cause,
			 problem.hint[0] ? "; " : "", problem.hint);
	pthread_mutex_lock(&pacer->lock);
	pacer->failure = worked ? (struct problem){0} : problem;
	if (worked)
		pacer->succeeded_ms = wall_ms();
	return worked;
}

static void *run(void *argument)
{
	struct pacer *pacer = argument;
	int failures = 0;

	pthread_mutex_lock(&pacer->lock);
	while (!pacer->stopping) {
		int64_t deadline_ms;

		failures = take_turn(pacer, failures) ? 0 : MIN(failures + 1, 100);
		deadline_ms = monotonic_ms() + pause_ms(*pacer->interval_ms, failures);
		while (!pacer->stopping && !pacer->woken && wait_until(pacer, deadline_ms))
			;
	}
	if (!failures && !pacer->cancelled)
		take_turn(pacer, 0);
	pacer->stopped = true;
	pthread_cond_broadcast(&pacer->changed);
	pthread_mutex_unlock(&pacer->lock);
	return NULL;
}

int pacer_start(struct pacer *pacer, struct problem *problem)
{
	int rc;

	pacer->succeeded_ms = UNKNOWN;
	pthread_mutex_init(&pacer->lock, NULL);
	pthread_cond_init(&pacer->changed, NULL);
	if ((rc = pthread_create(&pacer->thread, NULL, run, pacer)))
		return problem_set(problem, -rc, "cannot start a thread: %s", strerror(rc));
	return 0;
}

void pacer_stop(struct pacer *pacer)
{
	int64_t deadline_ms = monotonic_ms() + LAST_TURN_MS;

	pthread_mutex_lock(&pacer->lock);
	pacer->stopping = true;
	pthread_cond_broadcast(&pacer->changed);
	while (!pacer->stopped && wait_until(pacer, deadline_ms))
		;
	pacer->cancelled = true;
	pthread_mutex_unlock(&pacer->lock);
	pthread_join(pacer->thread, NULL);
}

void pacer_wake(struct pacer *pacer)
{
	pthread_mutex_lock(&pacer->lock);
	pacer->woken = true;
	pthread_cond_broadcast(&pacer->changed);
	pthread_mutex_unlock(&pacer->lock);
}

int64_t pacer_state(struct pacer *pacer, struct problem *failure)
{
	int64_t succeeded_ms;

	pthread_mutex_lock(&pacer->lock);
	succeeded_ms = pacer->succeeded_ms;
	*failure = pacer->failure;
	pthread_mutex_unlock(&pacer->lock);
	return succeeded_ms;
}
