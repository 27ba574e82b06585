#include "proto/base/coder.h"

#include "proto/base/text.h"

static bool is_text(struct slice bytes)
{
	uint32_t character = 0;

	while (bytes.size > 1) {
		size_t size = text_decode(bytes, &character);

		if (!size || !character)
			return false;
		bytes = (struct slice){bytes.data + size, bytes.size - size};
	}
	return bytes.size == 1 && !bytes.data[0];
}

const char *code_text(struct coder *coder, const char *text, size_t most)
{
	struct slice bytes;

	if (coder->out) {
		buf_put_sized(coder->out, text ? text : "", text ? strlen(text) + 1 : 1);
		return text;
	}
	bytes = cursor_sized(&coder->in);
	if (bytes.size <= most + 1 && is_text(bytes))
		return (const char *)bytes.data;
	cursor_fail(&coder->in);
	return "";
}

/* Empties `content`. */
void section_put(struct buf *out, unsigned tag, struct buf *content)
{
	buf_put_varint(out, tag);
	buf_put_sized(out, content->data, content->size);
	out->failed |= content->failed;
	buf_truncate(content, 0);
}

bool section_next(struct cursor *in, uint64_t *tag, struct coder *content)
{
	if (!in->left)
		return false;
	*tag = cursor_varint(in);
	*content = (struct coder){.in = cursor_over(cursor_sized(in))};
	return !in->failed;
}
