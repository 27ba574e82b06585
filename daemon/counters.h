/* What `status` reports. The name is the JSON key. Any thread may count. */
#pragma once

#include <stdint.h>

#define COUNTERS(X)             \
	X(connections)          \
	X(connections_accepted) \
	X(accept_pauses)        \
	X(bytes_received)       \
	X(batches)              \
	X(duplicate_batches)    \
	X(records)              \
	X(bad_messages)         \
	X(overflowed_stacks)    \
	X(ingest_pauses)        \
	X(commits)              \
	X(failed_commits)       \
	X(files_stored)         \
	X(files_refused)        \
	X(files_evicted)        \
	X(symbolizer_runs)      \
	X(symbolizer_failures)  \
	X(requests)             \
	X(requests_refused)

struct counters {
#define X(name) _Atomic int64_t name;
	COUNTERS(X)
#undef X
};

extern struct counters counters;
