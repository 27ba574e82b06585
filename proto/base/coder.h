/*
 * Writes or reads, so that one function defines a format for both directions. Each call takes the
 * value to write, which reading ignores, and returns the value that was written or read.
 */
#pragma once

#include "proto/base/buf.h"
#include "proto/base/cursor.h"

struct coder {
	struct buf *out; /* NULL for reading */
	struct cursor in;
};

static inline uint64_t code_bits(struct coder *coder, uint64_t value)
{
	if (!coder->out)
		return cursor_varint(&coder->in);
	buf_put_varint(coder->out, value);
	return value;
}

/* From `least`, which is 0 or UNKNOWN, to `most`; reading fails on any other. */
static inline int64_t code_within(struct coder *coder, int64_t value, int64_t least, int64_t most)
{
	uint64_t bits = code_bits(coder, (uint64_t)value - (uint64_t)least);

	if (most >= least && bits <= (uint64_t)most - (uint64_t)least)
		return (int64_t)(bits + (uint64_t)least);
	cursor_fail(&coder->in);
	return least;
}

static inline int64_t code_count(struct coder *coder, int64_t value)
{
	return code_within(coder, value, 0, INT64_MAX);
}

static inline int64_t code_optional(struct coder *coder, int64_t value)
{
	return code_within(coder, value, UNKNOWN, INT64_MAX);
}

static inline bool code_flag(struct coder *coder, bool value)
{
	return code_within(coder, value, 0, 1);
}

static inline struct slice code_bytes(struct coder *coder, struct slice value, size_t most)
{
	size_t size = (size_t)code_within(coder, (int64_t)MIN(value.size, most), 0, (int64_t)most);

	if (!coder->out)
		return cursor_take(&coder->in, size);
	buf_put(coder->out, value.data, size);
	return value;
}

/* Valid UTF-8 of at most `most` bytes, sent with its NUL. What is read points into the input. */
const char *code_text(struct coder *coder, const char *text, size_t most);

/* A message is a run of sections, each a tag and bytes. A reader skips the tags that it lacks. */
void section_put(struct buf *out, unsigned tag, struct buf *content);
bool section_next(struct cursor *in, uint64_t *tag, struct coder *content);
