/* gzip and zstd. */
#pragma once

#include "proto/base/buf.h"
#include "proto/base/cursor.h"
#include "proto/base/problem.h"

bool compressed_is_in(struct slice bytes);

/*
 * Appends all members or frames. Memory follows what really comes out, whatever a header claims.
 * Returns 0, -ENODATA if truncated, -EFBIG past `limit` bytes, or another negative errno.
 */
int compressed_read(struct buf *out, struct slice bytes, size_t limit, struct problem *problem);
