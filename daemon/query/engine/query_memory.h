/*
 * The limit on the memory of queries. The daemon is linked with --wrap for malloc and its kin, so
 * all that its own code and jansson allocate for a query is counted, wherever that code is.
 * Outside a query, a thread's allocations are neither counted nor refused.
 */
#pragma once

#include "proto/base/problem.h"

/* Call it once, before any thread uses jansson. */
void query_memory_watch_json(void);

/* Starts to count on this thread. `limit` is shared by all queries that run or are being sent. */
void query_memory_begin(int64_t limit);

/*
 * Stops counting. Returns 0, or an error if any allocation has failed since the start: jansson
 * leaves out what it cannot allocate, and the rest would pass for a whole answer.
 */
int query_memory_end(struct problem *problem);

/* Counts an answer that stays in memory until it is sent. A negative size gives that back. */
void query_memory_hold(int64_t bytes);
