#include "proto/base/text.h"

size_t text_decode(struct slice bytes, uint32_t *character)
{
	static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
	uint8_t lead = bytes.data[0];
	size_t length = lead < 0x80 ? 1 : lead < 0xc0 ? 0 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
	uint32_t value = length == 1 ? lead : lead & (0x7fU >> length);

	if (!length || length > bytes.size || lead > 0xf4)
		return 0;
	for (size_t i = 1; i < length; i++) {
		if ((bytes.data[i] & 0xc0) != 0x80)
			return 0;
		value = value << 6 | (bytes.data[i] & 0x3f);
	}
	if (value < smallest[length] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
		return 0;
	*character = value;
	return length;
}

static bool is_nul(uint32_t character)
{
	return character == 0;
}

/* C0, C1, and the characters that break or reorder a line. */
static bool is_control(uint32_t character)
{
	return character < 0x20 || (character >= 0x7f && character < 0xa0) ||
	       (character >= 0x2028 && character <= 0x202e) ||
	       (character >= 0x2066 && character <= 0x2069);
}

static void put_escaped(struct buf *out, struct slice bytes, bool (*needs_escape)(uint32_t))
{
	while (bytes.size) {
		uint32_t character = 0;
		size_t length = text_decode(bytes, &character);

		if (!length) {
			buf_printf(out, "\\x%02x", bytes.data[0]);
			length = 1;
		} else if (needs_escape(character)) {
			buf_printf(out, character < 0x80 ? "\\x%02x" : "\\u%04x", character);
		} else {
			buf_put(out, bytes.data, length);
		}
		bytes.data += length;
		bytes.size -= length;
	}
}

void text_put_valid(struct buf *out, struct slice bytes)
{
	put_escaped(out, bytes, is_nul);
}

char *text_valid(struct slice bytes)
{
	struct buf valid = {0};
	const char *text;
	char *copy;

	text_put_valid(&valid, bytes);
	text = buf_text(&valid);
	copy = valid.failed ? NULL : strdup(text);
	buf_free(&valid);
	return copy;
}

void text_put_printable(struct buf *out, const char *text)
{
	put_escaped(out, slice_of_text(text), is_control);
}

void text_hex(char *out, const void *bytes, size_t size)
{
	static const char digits[] = "0123456789abcdef";
	const uint8_t *in = bytes;

	for (size_t i = 0; i < size; i++) {
		*out++ = digits[in[i] >> 4];
		*out++ = digits[in[i] & 15];
	}
	*out = '\0';
}

bool text_is_identifier(const char *text)
{
	size_t size =
		strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");

	return size && size <= 64 && !text[size] && text[0] > '9';
}

bool text_is_hex(const char *text)
{
	return text[0] && !text[strspn(text, "0123456789abcdefABCDEF")];
}

const char *text_basename(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}
