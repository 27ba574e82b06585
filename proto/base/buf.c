#include "proto/base/buf.h"

#include <stdio.h>

#include "proto/base/memory.h"

bool buf_grow(struct buf *buf, size_t more)
{
	size_t capacity = MAX(buf->capacity, (size_t)64);
	uint8_t *data = NULL;

	if (more <= SIZE_MAX / 4 - buf->size) {
		while (capacity < buf->size + more)
			capacity *= 2;
		data = memory_resize(buf->data, buf->capacity, capacity);
	}
	if (!data) {
		buf->failed = true;
		return false;
	}
	buf->data = data;
	buf->capacity = capacity;
	return true;
}

void buf_free(struct buf *buf)
{
	memory_free(buf->data, buf->capacity);
	*buf = (struct buf){0};
}

void buf_put_sized(struct buf *buf, const void *bytes, size_t size)
{
	buf_put_varint(buf, size);
	buf_put(buf, bytes, size);
}

void buf_put_text(struct buf *buf, const char *text)
{
	buf_put(buf, text, strlen(text));
}

void buf_vprintf(struct buf *buf, const char *format, va_list arguments)
{
	va_list copy;
	int size;

	va_copy(copy, arguments);
	size = vsnprintf(NULL, 0, format, copy);
	va_end(copy);
	if (size < 0 || !buf_reserve(buf, (size_t)size + 1))
		return;
	vsnprintf((char *)buf->data + buf->size, (size_t)size + 1, format, arguments);
	buf->size += (size_t)size;
}

void buf_printf(struct buf *buf, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	buf_vprintf(buf, format, arguments);
	va_end(arguments);
}

void buf_drop_front(struct buf *buf, size_t size)
{
	if (!size)
		return;
	buf->size -= size;
	memmove(buf->data, buf->data + size, buf->size);
}

const char *buf_text(struct buf *buf)
{
	if (!buf_reserve(buf, 1) || buf->failed)
		return "";
	buf->data[buf->size] = '\0';
	return (const char *)buf->data;
}
