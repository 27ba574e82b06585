/* A thread that does a task again and again, and backs off while the task fails. */
#pragma once

#include <pthread.h>

#include "proto/base/problem.h"

struct pacer {
	/* The caller sets these. */
	const char *what; /* completes "cannot ...", for the log */
	int (*task)(void *argument, struct problem *problem);
	void *argument;
	const _Atomic int64_t *interval_ms;

	_Atomic bool cancelled; /* the task should give up at once */
	pthread_t thread;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	bool stopping, stopped, woken;
	int64_t succeeded_ms;
	struct problem failure;
};

int pacer_start(struct pacer *pacer, struct problem *problem);

/* If the task has been working, it gets a last turn of at most two seconds. */
void pacer_stop(struct pacer *pacer);

void pacer_wake(struct pacer *pacer);

/* Returns when the task last succeeded, or UNKNOWN. The failure is "" if its last turn did. */
int64_t pacer_state(struct pacer *pacer, struct problem *failure);
