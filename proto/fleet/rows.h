/* A delta's rows, column by column, which compresses far better than row by row. */
#pragma once

#include "proto/fleet/delta.h"

double code_variance(struct coder *coder, double value);

/* Both take the rows of one kind of memory. If there are none, nothing is written. */
void rows_encode(struct buf *out, const struct delta *delta, enum memory_kind memory);

/*
 * `series` and `processes` are arrays of size_t. They map indexes in the input to those in the
 * delta.
 */
bool rows_decode(struct delta *delta, struct cursor in, const struct buf *series,
		 const struct buf *processes, enum memory_kind memory);
