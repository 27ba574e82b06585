/* What the reading functions of reader.h give to reports. */
#pragma once

#include "proto/model/frame.h"
#include "proto/model/process.h"
#include "proto/model/record.h"
#include "proto/wire/wire.h"

#define CONTEXT_ID_SIZE 17

/* In the order of their rows. */
struct series_set {
	const struct series *all;
	size_t count;
};

static inline struct series_set series_set_of(const struct buf *series)
{
	return (struct series_set){BUF_ITEMS(series, struct series),
				   BUF_COUNT(series, struct series)};
}

/* NULL if it has none with this row. */
const struct series *series_set_find(struct series_set series, int64_t row);

/* Part of what one series has for one context. */
struct reading {
	int64_t context; /* a handle for reader_context */
	struct tally allocated, live;
	struct mib mib;
	int64_t time_ms; /* its window's start, or when a level changed */
};

struct stored_context {
	char id[CONTEXT_ID_SIZE];
	bool cut;
	size_t depth;
	int64_t locations[WIRE_MAX_DEPTH];
};

struct stored_module {
	char *name, *build_id;
	int64_t code_address; /* of its executable segment; or UNKNOWN */
	bool is_system;	      /* its frames come from the system's debug files */
};

struct stored_location {
	const struct stored_module *module; /* or NULL */
	uint64_t address;
	uint64_t function_start; /* of a function without a name; 0 if unknown */
	bool has_debug_info;
	size_t count; /* at least 1: without symbols, a frame with nothing in it */
	struct frame *frames;
};

struct process_set {
	const struct process *all;
	size_t count;
};

/* For breaking ties: by host, and on one host the one that was stored later first. */
static inline int process_order(const struct process *a, const struct process *b)
{
	int order = strcmp(a->series->host, b->series->host);

	return order ? order : ORDER(b->row, a->row);
}

#define HOST_NUMBER_COLUMNS                                                              \
	"origin, contact_ms, behind_ms, dropped_records, silent, gaps, missing_batches," \
	" gaps_since_ms, gaps_until_ms, cloned, collector_restored"

/* A host that forwards, as a collector knows it. */
struct stored_host {
	const char *name, *release;
	union {
		struct {
			int64_t origin, contact_ms, behind_ms, dropped_records, silent, gaps,
				missing_batches, gaps_since_ms, gaps_until_ms, cloned,
				collector_restored;
		};
		int64_t numbers[11];
	};
};
