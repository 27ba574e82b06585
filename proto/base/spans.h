/* Address ranges, which may overlap, each with a value. */
#pragma once

#include "proto/base/buf.h"

struct span {
	uint64_t low, high; /* without `high` */
	uint64_t value;
	uint64_t rank;	/* among those with the same start, the highest wins */
	uint64_t reach; /* the greatest `high` up to here */
};

/* `spans` is an array of struct span. Add, then sort, then find. */
void spans_add(struct buf *spans, uint64_t low, uint64_t high, uint64_t value, uint64_t rank);
void spans_sort(struct buf *spans);

/* Of the spans that hold the address, the one that starts last; or NULL. */
const struct span *spans_find(const struct buf *spans, uint64_t address);
