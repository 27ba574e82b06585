/* When and where a block is allocated or freed. */
#pragma once

#include <sched.h>
#include <sys/rseq.h>
#include <time.h>

#include "client/runtime/arch/cpu.h"
#include "client/runtime/core/runtime.h"
#include "client/runtime/core/sandbox.h"
#include "proto/base/clock.h"

#define NS_PER_MS 1000000

static inline int64_t clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (int64_t)now.tv_sec * SECOND_MS * NS_PER_MS + now.tv_nsec;
}

/* The coarse clocks need neither the time stamp counter nor a system call. */
static inline int64_t monotonic_ns(void)
{
	return clock_ns(sandbox_allows(NEED_CLOCK) ? CLOCK_MONOTONIC : CLOCK_MONOTONIC_COARSE);
}

static inline int64_t wall_ns(void)
{
	return clock_ns(sandbox_allows(NEED_CLOCK) ? CLOCK_REALTIME : CLOCK_REALTIME_COARSE);
}

/* A coarse clock can lag behind the precise one that dated the start. */
static inline int64_t process_age_ns(void)
{
	int64_t age_ns = monotonic_ns() - this_process.started_ns;

	return MAX(age_ns, 0);
}

/* Exact, at half the price of the clock: that is read only when the millisecond may have changed.
 */
static ALWAYS_INLINE int64_t process_age_ms(void)
{
	uint64_t ticks = sandbox_allows(NEED_CLOCK) ? cpu_ticks() : this_thread.age_read_at - 1;

	if (UNLIKELY(ticks - this_thread.age_read_at >= this_thread.age_lasts)) {
		uint64_t age_ns = (uint64_t)process_age_ns();

		this_thread.age_ms = (int64_t)(age_ns / NS_PER_MS);
		this_thread.age_read_at = ticks;
		this_thread.age_lasts = sandbox_allows(NEED_CLOCK)
						? cpu_least_ticks_in(NS_PER_MS - age_ns % NS_PER_MS)
						: 0;
	}
	return this_thread.age_ms;
}

/* sched_getcpu, without the call. */
static ALWAYS_INLINE int current_cpu(void)
{
	const volatile struct rseq *area =
		(const void *)((const char *)__builtin_thread_pointer() + __rseq_offset);
	int cpu = (int)area->cpu_id;

	if (UNLIKELY(cpu < 0)) {
		KEEP_ERRNO;

		return sched_getcpu();
	}
	return cpu;
}
