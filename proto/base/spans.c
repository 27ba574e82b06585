#include "proto/base/spans.h"

#include <stdlib.h>

void spans_add(struct buf *spans, uint64_t low, uint64_t high, uint64_t value, uint64_t rank)
{
	struct span span = {low, high, value, rank, 0};

	/* Linkers leave the code that they have discarded at address 0 or 1. */
	if (low > 1 && low < high)
		buf_put(spans, &span, sizeof span);
}

static int by_start(const void *left, const void *right)
{
	const struct span *a = left, *b = right;

	if (a->low != b->low)
		return ORDER(a->low, b->low);
	return a->rank != b->rank ? ORDER(a->rank, b->rank) : ORDER(b->value, a->value);
}

void spans_sort(struct buf *spans)
{
	struct span *all = BUF_ITEMS(spans, struct span);
	size_t count = BUF_COUNT(spans, struct span);
	uint64_t reach = 0;

	if (count)
		qsort(all, count, sizeof *all, by_start);
	for (size_t i = 0; i < count; i++)
		all[i].reach = reach = MAX(reach, all[i].high);
}

const struct span *spans_find(const struct buf *spans, uint64_t address)
{
	const struct span *all = BUF_ITEMS(spans, struct span);
	size_t low = 0, high = BUF_COUNT(spans, struct span);

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (all[middle].low <= address)
			low = middle + 1;
		else
			high = middle;
	}
	while (low-- && all[low].reach > address)
		if (all[low].high > address)
			return &all[low];
	return NULL;
}
