/* A delta's rows, column by column, which compresses far better than row by row. */
#pragma once

#include "proto/fleet/delta.h"

void rows_encode(struct buf *out, const struct delta *delta);

/* The owners' indexes in the input are translated by the two arrays of size_t. */
bool rows_decode(struct delta *delta, struct cursor in, const struct buf *series,
		 const struct buf *processes);
