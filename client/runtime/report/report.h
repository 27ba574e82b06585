/* Turns the contexts' activity into streamed reports. One thread at a time. */
#pragma once

#include "client/lib/stream.h"
#include "client/runtime/core/contexts.h"

/* What a report takes from counting/ and idle/. */
struct report_sources {
	void (*survey_heap)(unsigned side, bool is_last);
	void (*read_stats)(struct stats *stats);
	/* These are NULL without --idle. */
	void (*scan)(bool (*is_awaited)(void));
	void (*end_survey)(void);
	void (*add_idle)(struct stream *stream, struct context *context);
};

void report_init(const struct report_sources *given);

/* The process's stream, or NULL before its first report. */
struct stream *report_stream(void);

/* The slow work before a regular report. It stops once `is_awaited` is true. */
void report_scan(bool (*is_awaited)(void));

/* Queues a report. While the daemon is behind, only a last one: the contexts go on merging. */
void report_make(enum wire_ending ending, int64_t exit_status, int descriptor_floor);

/* Leaves what the daemon has not confirmed in the spool directory. */
void report_spool(void);

/* Closes every descriptor. */
void report_release(void);
