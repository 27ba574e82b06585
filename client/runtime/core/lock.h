/*
 * A lock for sections of a few dozen instructions: one atomic operation to take, none to release.
 */
#pragma once

#include "client/runtime/core/runtime.h"

struct lock {
	_Atomic(const struct thread_state *) holder;
};

void lock_wait(struct lock *lock);

/* Spins, and now and then sleeps, so that a holder of lower priority can run. */
void lock_back_off(unsigned tries);

static ALWAYS_INLINE void lock_take(struct lock *lock)
{
	const struct thread_state *none = NULL;

	if (UNLIKELY(!atomic_compare_exchange_strong(&lock->holder, &none, &this_thread)))
		lock_wait(lock);
}

static ALWAYS_INLINE void lock_release(struct lock *lock)
{
	atomic_store_explicit(&lock->holder, NULL, memory_order_release);
}
