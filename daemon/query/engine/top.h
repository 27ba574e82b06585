/* Partial sorting: finds the top few of many items. */
#pragma once

#include <stddef.h>

/*
 * As qsort_r, but only the first `limit` items end up in order; all of them if it is 0. Returns how
 * many those are.
 */
size_t top_sort(void *items, size_t count, size_t size, size_t limit,
		int (*compare)(const void *, const void *, void *), void *argument);
