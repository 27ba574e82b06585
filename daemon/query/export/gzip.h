#pragma once

#include "proto/base/buf.h"

/* Appends the content as one gzip member. A failure sticks to `out`. */
void gzip_put(struct buf *out, const struct buf *content);
