/* The state behind libmemprofd's handle. */
#pragma once

#include <pthread.h>

#include "client/lib/memprofd.h"
#include "client/lib/stream.h"
#include "proto/base/table.h"

/* What is known of one stack. Its index plus 1 is the stack's id. */
struct site {
	struct record pending;
	struct mib_chain chain;
	bool was_live; /* the daemon holds a level that is not 0 */
};

struct live_block {
	uintptr_t key;
	uint32_t stack;
	int32_t cpu;
	int64_t size, born_ms, accesses;
};

struct memprofd {
	pthread_mutex_t lock;
	struct stream stream;
	pid_t pid;
	unsigned flags;
	int64_t interval_ms;
	int64_t started_ms, next_report_ms, next_pump_ms; /* monotonic */
	int64_t dropped;
	struct table modules; /* names.c */
	struct table loaded;
	struct table stacks;
	struct buf sites;
	struct table blocks;
};

void names_init(struct memprofd *profile);

/* A block as it would be if it were freed now. */
struct mib_block profile_measure(const struct memprofd *profile, const struct live_block *block,
				 int64_t now_ms);

/* Reports if the interval has passed, releases the lock, and returns `result`. */
int profile_unlock(struct memprofd *profile, int result);
