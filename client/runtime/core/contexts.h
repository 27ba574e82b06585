/* The call stacks seen so far, each with what has happened there. */
#pragma once

#include "client/runtime/core/lock.h"
#include "client/runtime/core/unwind.h"

/* Further stacks share one overflow context, so that the totals stay true. */
#define MAX_CONTEXTS (1U << 18)
#define CONTEXT_NUMBER_BITS 19
#define NO_CPU 0xffff

struct activity {
	struct tally allocated;
	struct mib freed;
};

struct holding {
	struct tally live;
	struct mib held;
	struct mib_chain chain;
};

/* Most contexts are idle most of the time, so the parts that are pointers may be NULL. */
struct context {
	/* Fixed once the context is published. */
	struct context *next_in_bucket;
	uint64_t hash;
	uint32_t number; /* from 1 */
	uint8_t depth;
	bool cut;
	uint8_t memory; /* enum memory_kind */

	struct lock lock;
	union {
		/* With a shared table; see figures.c. */
		struct {
			struct shared_context *shared;
			struct cohort *oldest, *youngest, *spare;
			int64_t interval_end_ms;
			int64_t peak_serial; /* of the latest peak at its last change; see peak.h */
			bool newer_copy;
		};
		/* With a reporter's thread; see activity.c. */
		struct {
			struct mib_chain chain;
			struct activity
				*sides[2];	 /* the program writes one, the other is reported */
			struct holding *holding; /* these three are the reporter's own */
			bool announced, was_live;
		};
	};

	/* A shared table has them instead. An inherited context has its origin's id here. */
	uint64_t frames[];
};

/* A block that is being freed, or that a report measures as if it were. */
struct ended_block {
	const void *address;
	size_t size;
	size_t released; /* the part of a mapping that has gone already */
	uint32_t weight;
	uint8_t thinning; /* with --idle; see idle/idle.h */
	uint16_t born_cpu, ended_cpu;
	int64_t born_ms, ended_ms;
};

/* Where a call came from. Once it has returned there is no frame, and only its caller is known. */
struct call_site {
	const void *caller, *frame_address;
};

/* False without memory. */
bool contexts_init(void);

/* The context of the callers of the function with this frame address. NULL without memory. */
struct context *contexts_here(const void *frame_address);

/* The same as a number, or 0. */
uint32_t contexts_number_here(const void *frame_address);

/* These are apart from the heap's, and have no overflow context. NULL if there is no room. */
struct context *contexts_of_mapping(struct call_site site);
struct context *contexts_of_inherited(const struct call_stack *stack,
				      const uint8_t origin[WIRE_PROCESS_ID_SIZE]);

uint32_t contexts_count(void);
struct context *contexts_get(uint32_t number);

/* Between these, no context is added or changed. */
void contexts_hold_all(void);
void contexts_release_all(void);

/*
 * activity.c, for builds with a reporter's thread. What there is no memory for counts as dropped.
 */
void context_count_allocated(struct context *context, unsigned side, size_t size, uint32_t weight);
void context_count_freed(struct context *context, unsigned side, const struct ended_block *block);

/* Needs the context's lock. Without memory it counts `blocks` as dropped, and returns NULL. */
struct activity *context_open_side(struct context *context, unsigned side, int64_t blocks);

/* How to read a block's access counts. Set at the start, in a program that has them. */
extern struct access_counters {
	uint64_t (*sum)(const void *block, size_t size);
	const uint8_t *(*words)(const void *block);
} access_counters HIDDEN;

/* Learns of each block that is counted as freed or held. Set at the start, with --idle. */
extern struct block_observer {
	void (*freed)(struct context *context, const struct ended_block *block);
	void (*held)(struct context *context, const struct ended_block *block);
} block_observer HIDDEN;

/* For whoever reports. */
void context_count_held(struct context *context, const struct ended_block *block);
void context_forget_side(struct context *context, unsigned side);
void context_forget_holding(struct context *context);
