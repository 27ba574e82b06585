/* The columns that printable text takes on a terminal. */
#pragma once

#include "proto/base/buf.h"

size_t text_width(const char *text);

/* Appends the text, with "…" for its end or else its start if it is wider than `width`. */
void text_put_within(struct buf *out, const char *text, size_t width, bool keep_end);
