#pragma once

#include <signal.h>

#include "../scenario.h"

/* Runs the rounds, and marks the last one for measure.c with a signal that is otherwise ignored. */
static inline void run_rounds(long count, void (*round)(void))
{
	for (; count > 0; count--) {
		if (opaque((size_t)count) == 1)
			raise(SIGURG);
		round();
	}
	raise(SIGURG);
}
