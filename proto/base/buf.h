/* A growing byte buffer. A failed allocation sticks, so a writer checks once, at the end. */
#pragma once

#include <stdarg.h>
#include <string.h>

#include "proto/base/base.h"

#define VARINT_MAX_BYTES ((size_t)10)

struct buf {
	uint8_t *data;
	size_t size;
	size_t capacity;
	bool failed;
};

bool buf_grow(struct buf *buf, size_t more);
void buf_free(struct buf *buf);

/* Makes room for `more` bytes past the end. */
static inline bool buf_reserve(struct buf *buf, size_t more)
{
	return LIKELY(buf->data && buf->capacity - buf->size >= more) || buf_grow(buf, more);
}

/* Cuts the buffer back to `size` bytes and forgets a failure. */
static inline void buf_truncate(struct buf *buf, size_t size)
{
	buf->size = size;
	buf->failed = false;
}

/* Ends an all-or-nothing write that began at `start`: true if whole, otherwise undone. */
static inline bool buf_settle(struct buf *buf, size_t start)
{
	if (!buf->failed)
		return true;
	buf_truncate(buf, start);
	return false;
}

static inline void buf_put(struct buf *buf, const void *bytes, size_t size)
{
	if (size && buf_reserve(buf, size)) {
		memcpy(buf->data + buf->size, bytes, size);
		buf->size += size;
	}
}

static inline void buf_put_byte(struct buf *buf, uint8_t byte)
{
	buf_put(buf, &byte, 1);
}

/* The low 0 to 8 bytes of an integer, little-endian. */
static inline void buf_put_fixed(struct buf *buf, uint64_t value, size_t size)
{
	buf_put(buf, &value, size);
}

/* Unsigned LEB128. */
static inline void buf_put_varint(struct buf *buf, uint64_t value)
{
	uint8_t *at;

	if (!buf_reserve(buf, VARINT_MAX_BYTES))
		return;
	for (at = buf->data + buf->size; value >= 0x80; value >>= 7)
		*at++ = (uint8_t)(value | 0x80);
	*at++ = (uint8_t)value;
	buf->size = (size_t)(at - buf->data);
}

/* A varint length, then the bytes. */
void buf_put_sized(struct buf *buf, const void *bytes, size_t size);
void buf_put_text(struct buf *buf, const char *text);
void buf_printf(struct buf *buf, const char *format, ...) PRINTF_LIKE(2, 3);
void buf_vprintf(struct buf *buf, const char *format, va_list arguments) PRINTF_LIKE(2, 0);
void buf_drop_front(struct buf *buf, size_t size);

/* The content as a C string, valid until the next write; "" after a failure. */
const char *buf_text(struct buf *buf);

/* A buffer also serves as an array of one type. */
#define BUF_ITEMS(buf, type) ((type *)(void *)(buf)->data)
#define BUF_COUNT(buf, type) ((buf)->size / sizeof(type))

/* Appends one item; false leaves the array as it was, and usable. */
static inline bool buf_push(struct buf *buf, const void *item, size_t size)
{
	size_t start = buf->size;

	buf_put(buf, item, size);
	return buf_settle(buf, start);
}
