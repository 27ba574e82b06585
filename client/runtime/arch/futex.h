/* Waiting without a descriptor, a lock or a cancellation point, so also in a signal handler. */
#pragma once

#include <limits.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "proto/base/clock.h"

/* Sleeps while the word holds `seen`, for at most `ms`. May return early. */
static inline void futex_wait(_Atomic uint32_t *word, uint32_t seen, int64_t ms)
{
	struct timespec timeout = timespec_of_ms(ms > 0 ? ms : 0);

	syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, seen, &timeout, NULL, 0);
}

static inline void futex_wake(_Atomic uint32_t *word)
{
	syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

/* Waits until a counter that only rises has reached `wanted`, for at most `ms`. */
static inline bool futex_await(_Atomic uint32_t *counter, uint32_t wanted, int64_t ms)
{
	int64_t deadline_ms = monotonic_ms() + ms;

	for (;;) {
		uint32_t seen = atomic_load(counter);

		if ((int32_t)(seen - wanted) >= 0)
			return true;
		if ((ms = deadline_ms - monotonic_ms()) <= 0)
			return false;
		futex_wait(counter, seen, ms);
	}
}
