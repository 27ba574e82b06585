/* Turns the contexts' activity into streamed reports. One thread at a time. */
#pragma once

#include "client/lib/stream.h"

/* What a report takes from counting/. */
struct report_sources {
	void (*survey_heap)(unsigned side, bool is_last);
	void (*read_stats)(struct stats *stats);
};

void report_init(const struct report_sources *given);

/* The process's stream, or NULL before its first report. */
struct stream *report_stream(void);

/* Queues a report. While the daemon is behind, only a last one: the contexts go on merging. */
void report_make(enum wire_ending ending, int64_t exit_status, int descriptor_floor);

/* Leaves what the daemon has not confirmed in the spool directory. */
void report_spool(void);

/* Closes every descriptor. */
void report_release(void);
