/* What a process held, in all or at one stack, at a moment when its tracked total was highest. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct peak {
	int64_t time_ms, bytes;
	/* The square of the error: that of sampling, and a bound on the bias of a noisy maximum. */
	double variance;
};

/* Of equal heights, the one with the larger error counts, and then the earlier one. */
static inline bool peak_is_higher(const struct peak *a, const struct peak *b)
{
	if (a->bytes != b->bytes)
		return a->bytes > b->bytes;
	return a->variance != b->variance ? a->variance > b->variance : a->time_ms < b->time_ms;
}

/* What a record says about a peak. The numbers are in the wire protocol. */
enum peak_part {
	PEAK_NONE,
	PEAK_HEIGHT,	 /* the total; such a record has no stack */
	PEAK_OF_THE_DAY, /* likewise, and the day's stacks start anew */
	PEAK_STACK,	 /* adds to the stacks of that peak */
};
