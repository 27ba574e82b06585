/* The part of reading a shared table that turns its peaks into records. */
#pragma once

#include "proto/wire/shared_table.h"

/* What earlier readings of a table have sent. */
struct peaks_seen {
	struct shared_height period; /* the latest */
	int64_t time_ms;	     /* of the last reading */
	struct day_seen {
		int64_t serial, time_ms, bytes, stacks;
		int64_t sum; /* of those stacks */
		double widening;
		bool is_repeated;
		bool was_over; /* so a new serial in this place is that of a later day */
	} days[SHARED_PEAK_DAYS];
};

struct peaks_reading {
	struct peaks_seen *seen; /* or NULL, to send everything */
	bool is_last;		 /* the process has ended */
	int64_t time_ms;
	int64_t changed_ms;  /* the time of the latest period's height, or 0 */
	struct peak highest; /* of the latest day */
	bool is_quiet_day;   /* the total has not changed today, so the peak is the present level */
	struct tally live;   /* of the contexts so far */
	/* The days whose stacks this reading sends; the others have a serial of 0. */
	struct {
		int64_t serial, time_ms;
		double widening;
	} days[SHARED_PEAK_DAYS];
};

/*
 * Appends the heights. `origin_ms` is when the process began, by the reader's clock. Returns false
 * if the entry is damaged.
 */
bool peaks_read_entry(struct peaks_reading *reading, struct slice content, int64_t origin_ms,
		      struct buf *records);

/* Appends what a context held at those days' peaks, and returns the number of records. */
size_t peaks_read_context(struct peaks_reading *reading, uint64_t stack, const struct tally *live,
			  const void *shared_levels, struct buf *records);

/* Appends the present level, so that a window in which nothing changes has a height too. */
void peaks_read_end(struct peaks_reading *reading, struct buf *records);
