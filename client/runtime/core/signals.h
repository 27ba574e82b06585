/* Keeps the program from interrupting a few system calls of ours. */
#pragma once

#include <pthread.h>
#include <signal.h>

#include "client/runtime/core/sandbox.h"

struct held_off {
	bool has_mask;
	int cancel_state;
	sigset_t mask;
};

static inline struct held_off hold_off(void)
{
	struct held_off held = {.has_mask = sandbox_allows(NEED_STACK_PROBE)};
	sigset_t all;

	sigfillset(&all);
	if (held.has_mask)
		pthread_sigmask(SIG_SETMASK, &all, &held.mask);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &held.cancel_state);
	return held;
}

static inline void let_in(const struct held_off *held)
{
	pthread_setcancelstate(held->cancel_state, NULL);
	if (held->has_mask)
		pthread_sigmask(SIG_SETMASK, &held->mask, NULL);
}

/* Signals, and the thread's cancellation, wait until the enclosing block ends. */
#define BLOCK_SIGNALS __attribute__((cleanup(let_in))) const struct held_off held_off = hold_off()
