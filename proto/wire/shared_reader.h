/*
 * Turns a shared table into wire messages: modules, stacks, and batches of totals. The table may
 * change meanwhile, in any way, so each part is copied first and checked afterwards.
 */
#pragma once

#include "proto/wire/shared_peaks.h"

struct shared_source {
	/* Copies exactly `size` bytes, or returns false. */
	bool (*read)(void *argument, int64_t offset, void *out, size_t size);
	void *argument;
};

/* One pass over a table. The caller zeroes it, and sets the first group. */
struct shared_reading {
	struct shared_source source;
	struct shared_header header;
	struct wire_schema schema;
	int64_t age_ms, time_ms;   /* the moment of the reading, by both clocks */
	int64_t batch;		   /* the number of the last batch; each new one raises it */
	struct wire_status status; /* for the last batch; the table's own part is filled in */
	/*
	 * What earlier passes saw, so that unchanged contexts are left out. NULL for all of them.
	 */
	struct buf *seen;
	bool repeats_live; /* unchanged contexts with live blocks are not left out */
	bool omits_modules;
	/* For a daemon that cannot take totals: what it has been sent. Without `is_relative`,
	 * nothing. */
	struct buf *sent;
	bool is_relative, updates_sent;
	struct peaks_reading peaks; /* the caller may set its `seen` */

	bool is_done;
	bool met_a_change; /* some context was in the middle of a change, and was left out */
	size_t contexts, live_contexts;
	int64_t offset, window_start;
	struct buf window, records;
	struct call_counts calls;
};

/* Each function that returns text returns NULL, or what is wrong. */
const char *shared_read_header(struct shared_source source, struct shared_header *header);

/* Appends the table's HELLO message. */
const char *shared_read_hello(struct shared_source source, const struct shared_header *header,
			      struct buf *out);

/* Appends the next part, which is empty or ends with a batch. Call it until `is_done`. */
const char *shared_read_some(struct shared_reading *reading, struct buf *out);

void shared_reading_free(struct shared_reading *reading);

/* What the process last measured of itself. */
struct residency shared_residency(const struct shared_header *header);
