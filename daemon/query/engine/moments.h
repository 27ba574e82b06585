/*
 * The metrics of what was held at one moment: at a peak, or at a process's end. They have rows of
 * their own, so an answer reads them only when it is asked for them.
 */
#pragma once

#include "daemon/query/engine/sums.h"

/* peaks.c. Adds to the rows, and sets the total. */
void peaks_collect(struct sums *sums, const struct buf *contexts);

/* Visits the highest point of each process in each window of the range. */
void peaks_read_heights(struct scope *scope, const struct range *range, peak_visitor *visit,
			void *argument);

/* Sets each process's highest point in the scope's range; its bytes are UNKNOWN if it has none. */
void peaks_of_processes(struct scope *scope, struct process_set processes, struct peak *peaks);

/* Names the process and the moment of an answer's peak; null if it has none. */
json_t *peaks_to_json(const struct sums *sums);

/* unfreed.c. Adds to the rows, and sets the total. */
void unfreed_collect(struct sums *sums, const struct buf *contexts);

/* How many processes the scope's unfreed-bytes is the sum of. */
int64_t unfreed_process_count(struct scope *scope);

/* Warns if a live metric is empty because the scope's processes have all ended. */
void unfreed_suggest(const struct scope *scope, const struct metric *metric);

/* Whether the scope has processes, and none of them runs at the end of its range. */
static inline bool scope_has_only_ended(const struct scope *scope)
{
	return scope->has_allocated && scope->ended && !scope->running;
}
