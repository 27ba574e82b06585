/* What `status` reports. The name is the JSON key. Any thread may count. */
#pragma once

#include <stdint.h>

#define COUNTERS(X)               \
	X(connections)            \
	X(tables)                 \
	X(table_readings)         \
	X(connections_accepted)   \
	X(accept_pauses)          \
	X(bytes_received)         \
	X(batches)                \
	X(duplicate_batches)      \
	X(records)                \
	X(bad_messages)           \
	X(ingest_pauses)          \
	X(commits)                \
	X(failed_commits)         \
	X(files_stored)           \
	X(files_refused)          \
	X(files_evicted)          \
	X(symbolizer_runs)        \
	X(symbolizer_failures)    \
	X(debuginfod_downloads)   \
	X(debuginfod_misses)      \
	X(debuginfod_failures)    \
	X(requests)               \
	X(requests_refused)       \
	X(spool_files_stored)     \
	X(spool_files_rejected)   \
	X(requests_unauthorized)  \
	X(fleet_bytes_sent)       \
	X(fleet_records_sent)     \
	X(fleet_bytes_received)   \
	X(fleet_batches_stored)   \
	X(fleet_batches_repeated) \
	X(fleet_records_stored)   \
	X(fleet_bad_requests)     \
	X(fleet_gaps)             \
	X(cluster_rows_sent)      \
	X(limit_message_size)     \
	X(limit_stack_depth)      \
	X(limit_labels)           \
	X(limit_definitions)      \
	X(limit_series)           \
	X(limit_contexts)         \
	X(limit_connections)      \
	X(limit_memory)           \
	X(limit_query_memory)     \
	X(limit_disk)             \
	X(limit_outbox)

struct counters {
#define X(name) _Atomic int64_t name;
	COUNTERS(X)
#undef X
};

extern struct counters counters;
