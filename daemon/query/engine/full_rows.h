/*
 * Rows with their whole MIBs. Those are large, so a report ranks the small sums first, lists the
 * ones that it will show, and then has these read in batches.
 */
#pragma once

#include "daemon/query/engine/sums.h"

struct full_row {
	struct sum sum; /* borrows its name */
	struct mib mib;
	struct mib measured; /* only the blocks that have all that a class needs */
};

/* Starts as {.sums = ...}. */
struct full_rows {
	struct sums *sums;
	struct buf
		listed;	  /* struct sum *, in the order of the answer; each at most once, or NULL */
	size_t first;	  /* where the batch starts among those */
	struct buf batch; /* struct full_row */
};

void full_rows_list(struct full_rows *rows, struct sum *sum);

static inline size_t full_rows_count(const struct full_rows *rows)
{
	return BUF_COUNT(&rows->listed, struct sum *);
}

/* Valid until the next call. NULL past the end, after an error, and where NULL was listed. */
const struct full_row *full_rows_at(struct full_rows *rows, size_t index);

void full_rows_free(struct full_rows *rows);
