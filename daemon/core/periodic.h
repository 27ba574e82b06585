/* A thread that runs a task at an interval, and retries with growing pauses while it fails. */
#pragma once

#include "daemon/core/worker.h"

struct periodic {
	/* The caller sets these. */
	const char *what; /* completes "cannot ...", for the log */
	int (*task)(void *argument, struct problem *problem);
	void *argument;
	const _Atomic int64_t *interval_ms;

	_Atomic bool cancelled; /* the task should give up at once */

	struct worker worker; /* its lock guards the rest */
	int64_t succeeded_ms;
	struct problem failure;
};

int periodic_start(struct periodic *periodic, const char *thread_name, struct problem *problem);

/* Unless the task is failing, it gets one last turn of at most two seconds. */
void periodic_stop(struct periodic *periodic);

/* Has the task run now. */
void periodic_wake(struct periodic *periodic);

/* Returns when the task last succeeded, or UNKNOWN. The failure is "" if its last turn did. */
int64_t periodic_state(struct periodic *periodic, struct problem *failure);
