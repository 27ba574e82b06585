#include "daemon/query/engine/top.h"

#include <stdlib.h>

static void swap(char *a, char *b, size_t size)
{
	for (size_t i = 0; i < size; i++) {
		char byte = a[i];

		a[i] = b[i];
		b[i] = byte;
	}
}

size_t top_sort(void *items, size_t count, size_t size, size_t limit,
		int (*compare)(const void *, const void *, void *), void *argument)
{
	char *all = items;
	size_t kept;

	if (!limit || limit > count)
		limit = count;
	if (!limit)
		return 0;
	/*
	 * Collect the items that beat the current top `limit`. Sort again once there are as many.
	 */
	qsort_r(all, kept = limit, size, compare, argument);
	for (size_t i = limit; i < count; i++) {
		if (compare(all + i * size, all + (limit - 1) * size, argument) < 0)
			swap(all + kept++ * size, all + i * size, size);
		if (kept == 2 * limit || (kept > limit && i + 1 == count)) {
			qsort_r(all, kept, size, compare, argument);
			kept = limit;
		}
	}
	return limit;
}
