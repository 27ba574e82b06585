/* The call stacks seen so far, each with what has happened there since the last report. */
#pragma once

#include <pthread.h>

#include "client/runtime/unwind.h"

/* Further stacks share one overflow context, so that the totals stay true. */
#define MAX_CONTEXTS (1U << 18)

struct activity {
	struct tally allocated;
	struct mib freed;
};

struct context {
	/* Fixed once the context is published. */
	struct context *next_in_bucket;
	uint64_t hash;
	uint32_t number; /* from 1 */
	uint32_t depth;
	bool cut;

	pthread_mutex_t lock;
	struct mib_chain chain;
	struct activity sides[2]; /* the program writes one while the other is reported */

	/* The reporter's own. */
	struct tally live;
	struct mib held;
	struct mib_chain held_chain;
	bool announced, was_live;

	uint64_t frames[];
};

void contexts_init(void);

/* Finds or adds the context. NULL without memory. */
struct context *contexts_find(struct call_stack *stack);

uint32_t contexts_count(void);
struct context *contexts_get(uint32_t number);
