/* Idle time: for how long nothing has touched a live block. docs/idle.md explains it to users. */
#pragma once

#include "proto/base/units.h"
#include "proto/model/memory_kind.h"

/* Bytes are stored once for each of these that they have been idle for, so a query reads one. */
static const int64_t idle_steps_ms[IDLE_STEP_COUNT] = {
	SECOND_MS,     5 * SECOND_MS,  10 * SECOND_MS, 30 * SECOND_MS,
	2 * MINUTE_MS, 10 * MINUTE_MS, HOUR_MS,	       DAY_MS,
};

static const char *const idle_step_titles[IDLE_STEP_COUNT] = {
	"a second",  "5 seconds",  "10 seconds", "30 seconds",
	"2 minutes", "10 minutes", "an hour",	 "a day",
};

#define IDLE_STEP_NAMES "1s, 5s, 10s, 30s, 2m, 10m, 1h and 1d"
#define IDLE_DEFAULT_MS (2 * MINUTE_MS)

/* The first step that is at least this long; IDLE_STEP_COUNT if there is none. */
static inline unsigned idle_step_for(int64_t ms)
{
	unsigned step = 0;

	while (step < IDLE_STEP_COUNT && idle_steps_ms[step] < ms)
		step++;
	return step;
}
