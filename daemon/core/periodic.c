#include "daemon/core/periodic.h"

#include <stdlib.h>

#include "daemon/core/log.h"
#include "proto/base/clock.h"
#include "proto/model/mib.h"

#define FIRST_RETRY_MS SECOND_MS
#define MAX_RETRY_MS (5 * MINUTE_MS)
#define MAX_RETRY_INTERVALS 5
#define LAST_TURN_MS (2 * SECOND_MS)

/* Pauses are random, so that hosts that start together do not keep sending together. */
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

static bool take_turn(struct periodic *periodic, int failures)
{
	struct problem problem = {0};
	bool worked;

	worked = periodic->task(periodic->argument, &problem) >= 0;
	if (worked && failures)
		log_line("can %s again", periodic->what);
	else if (!worked && !failures && !periodic->cancelled)
		log_line("cannot %s, and will keep trying: %s%s%s", periodic->what, problem.cause,
			 problem.hint[0] ? "; " : "", problem.hint);
	worker_lock(&periodic->worker);
	periodic->failure = worked ? (struct problem){0} : problem;
	if (worked)
		periodic->succeeded_ms = wall_ms();
	worker_unlock(&periodic->worker);
	return worked;
}

static void *run(void *argument)
{
	struct periodic *periodic = argument;
	int failures = 0;

	do
		failures = take_turn(periodic, failures) ? 0 : MIN(failures + 1, 100);
	while (worker_sleep(&periodic->worker,
			    monotonic_ms() + pause_ms(*periodic->interval_ms, failures)));
	if (!failures && !periodic->cancelled)
		take_turn(periodic, 0);
	return NULL;
}

int periodic_start(struct periodic *periodic, const char *thread_name, struct problem *problem)
{
	periodic->succeeded_ms = UNKNOWN;
	worker_init(&periodic->worker, thread_name);
	return worker_start(&periodic->worker, run, periodic, problem);
}

void periodic_stop(struct periodic *periodic)
{
	periodic->cancelled = !worker_stop_within(&periodic->worker, LAST_TURN_MS);
	worker_stop(&periodic->worker);
}

void periodic_wake(struct periodic *periodic)
{
	worker_wake(&periodic->worker);
}

int64_t periodic_state(struct periodic *periodic, struct problem *failure)
{
	int64_t succeeded_ms;

	worker_lock(&periodic->worker);
	succeeded_ms = periodic->succeeded_ms;
	*failure = periodic->failure;
	worker_unlock(&periodic->worker);
	return succeeded_ms;
}
