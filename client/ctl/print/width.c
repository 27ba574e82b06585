#include "client/ctl/print/width.h"

#include <assert.h>
#include <wchar.h>

#include "proto/base/text.h"

#define ELLIPSIS "…"

/* Moves past one character, and returns its width. */
static size_t step(const char **text)
{
	uint32_t character = '?';
	size_t size =
		text_decode((struct slice){(const uint8_t *)*text, strnlen(*text, 4)}, &character);
	int width = wcwidth((wchar_t)character);

	*text += MAX(size, 1);
	return width < 0 ? 1 : (size_t)width;
}

size_t text_width(const char *text)
{
	size_t width = 0;

	while (*text)
		width += step(&text);
	return width;
}

void text_put_within(struct buf *out, const char *text, size_t width, bool keep_end)
{
	size_t left = text_width(text), used = 0;
	const char *end = text;

	assert(width > 0);
	if (left <= width) {
		buf_put_text(out, text);
	} else if (keep_end) {
		while (left >= width)
			left -= step(&text);
		buf_printf(out, ELLIPSIS "%s", text);
	} else {
		for (const char *next = text; (used += step(&next)) < width;)
			end = next;
		buf_printf(out, "%.*s" ELLIPSIS, (int)(end - text), text);
	}
}
