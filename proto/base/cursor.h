/* Reads untrusted bytes. Reading past the end gives zeros and sticks, so a parser checks once. */
#pragma once

#include <string.h>

#include "proto/base/base.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "every format here is little-endian");

/* Borrowed bytes; not terminated. */
struct slice {
	const uint8_t *data;
	size_t size;
};

struct cursor {
	const uint8_t *at;
	size_t left;
	bool failed;
};

static inline struct slice slice_of_text(const char *text)
{
	return (struct slice){(const uint8_t *)text, strlen(text)};
}

static inline bool slice_equal(struct slice a, struct slice b)
{
	return a.size == b.size && (!a.size || memcmp(a.data, b.data, a.size) == 0);
}

static inline struct cursor cursor_over(struct slice bytes)
{
	return (struct cursor){bytes.data, bytes.size, false};
}

static inline void cursor_fail(struct cursor *in)
{
	in->failed = true;
	in->left = 0;
}

static inline struct slice cursor_take(struct cursor *in, uint64_t size)
{
	struct slice taken = {in->at, size};

	if (UNLIKELY(size > in->left)) {
		cursor_fail(in);
		return (struct slice){in->at, 0};
	}
	if (size)
		in->at += size;
	in->left -= size;
	return taken;
}

/* A cursor from `offset` to the end. */
static inline struct cursor cursor_at(struct slice bytes, uint64_t offset)
{
	struct cursor in = cursor_over(bytes);

	cursor_take(&in, offset);
	return in;
}

static inline void cursor_copy(struct cursor *in, void *out, size_t size)
{
	struct slice taken = cursor_take(in, size);

	if (taken.size)
		memcpy(out, taken.data, size);
	else
		memset(out, 0, size);
}

/* An integer of 1 to 8 bytes. */
static inline uint64_t cursor_fixed(struct cursor *in, size_t size)
{
	struct slice taken = cursor_take(in, size);
	uint64_t value = 0;

	if (UNLIKELY(!taken.size))
		return 0;
	memcpy(&value, taken.data, size);
	return value;
}

static inline uint64_t cursor_varint(struct cursor *in)
{
	uint64_t value = 0;

	/* Most values have one or two bytes. Which of the two is hard to predict, so nothing
	 * branches on it. */
	if (LIKELY(in->left >= 2 && (in->at[0] & in->at[1]) < 0x80)) {
		unsigned more = in->at[0] >> 7;

		value = (in->at[0] & 0x7fU) | ((unsigned)in->at[1] << 7 & -more);
		in->at += 1 + more;
		in->left -= 1 + more;
		return value;
	}
	for (unsigned shift = 0; shift < 64 && in->left; shift += 7) {
		uint8_t byte = *in->at++;

		in->left--;
		if (shift == 63 && byte > 1)
			break;
		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	cursor_fail(in);
	return 0;
}

/* A varint length, then the bytes. */
static inline struct slice cursor_sized(struct cursor *in)
{
	return cursor_take(in, cursor_varint(in));
}
