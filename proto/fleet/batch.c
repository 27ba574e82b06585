#include "proto/fleet/batch.h"

#include <errno.h>
#include <zstd.h>

#include "proto/base/coder.h"
#include "proto/base/compressed.h"
#include "proto/base/units.h"

#define VERSION 1
#define COMPRESSION_LEVEL 3

enum section {
	SECTION_HEADER = 1,
	SECTION_DELTA = 2,
};

static bool has_idle_rows(const struct batch_header *header)
{
	for (size_t i = MEMORY_WATCHED; i < MEMORY_KIND_COUNT; i++)
		if (header->context_checks[i])
			return true;
	return false;
}

static void code_header(struct coder *coder, struct batch_header *header)
{
	header->host = code_text(coder, header->host, (size_t)4 * WIRE_MAX_NAME);
	header->release = code_text(coder, header->release, WIRE_MAX_NAME);
	header->origin = code_count(coder, header->origin);
	header->running_incarnation = code_count(coder, header->running_incarnation);
	header->incarnation = code_count(coder, header->incarnation);
	header->first = code_count(coder, header->first);
	header->last = code_within(coder, header->last, 0, INT64_MAX - 1);
	header->digest = code_count(coder, header->digest);
	header->first_ms = code_within(coder, header->first_ms, 0, TIME_MAX_MS);
	header->last_ms = code_within(coder, header->last_ms, 0, TIME_MAX_MS);
	header->behind_ms = code_within(coder, header->behind_ms, 0, TIME_MAX_MS);
	header->dropped_records = code_count(coder, header->dropped_records);
	header->has_snapshot = code_flag(coder, header->has_snapshot);
	for (size_t i = 0; i < MEMORY_WATCHED && (!i || coder->out || coder->in.left); i++)
		header->context_checks[i] = code_bits(coder, header->context_checks[i]);
	if (coder->out || coder->in.left)
		header->peak_check = code_bits(coder, header->peak_check);
	for (size_t i = MEMORY_WATCHED;
	     i < MEMORY_KIND_COUNT && (coder->out ? has_idle_rows(header) : coder->in.left); i++)
		header->context_checks[i] = code_bits(coder, header->context_checks[i]);
}

void batch_encode(struct buf *out, struct batch_header *header, const struct delta *delta)
{
	struct buf content = {0};

	code_header(&(struct coder){.out = &content}, header);
	section_put(out, SECTION_HEADER, &content);
	delta_encode(&content, delta);
	section_put(out, SECTION_DELTA, &content);
	buf_free(&content);
}

const char *batch_decode(struct slice bytes, struct batch_header *header, struct delta *delta)
{
	struct cursor in = cursor_over(bytes);
	const char *wrong = NULL;
	struct coder coder;
	uint64_t tag;

	*header = (struct batch_header){.host = ""};
	while (!wrong && section_next(&in, &tag, &coder)) {
		if (tag == SECTION_HEADER)
			code_header(&coder, header);
		else if (tag == SECTION_DELTA)
			wrong = delta_decode(delta, (struct slice){coder.in.at, coder.in.left});
		in.failed |= coder.in.failed;
	}
	if (wrong)
		return wrong;
	if (in.failed || !header->host[0] || !header->first || header->first > header->last + 1)
		return "its header is malformed";
	return header->first > header->last && delta->weight ? "it has data without a number"
							     : NULL;
}

void fleet_pack(struct buf *body, const struct buf *content)
{
	size_t room = ZSTD_compressBound(content->size), size;

	buf_put_byte(body, VERSION);
	if (!buf_reserve(body, room))
		return;
	size = ZSTD_compress(body->data + body->size, room, content->data, content->size,
			     COMPRESSION_LEVEL);
	body->failed |= content->failed || ZSTD_isError(size);
	body->size += ZSTD_isError(size) ? 0 : size;
}

int fleet_unpack(struct slice body, struct buf *inflated, struct slice *content,
		 struct problem *problem)
{
	struct cursor in = cursor_over(body);
	int rc;

	if (cursor_fixed(&in, 1) != VERSION)
		return problem_set(problem, -EINVAL,
				   "it is not of version 1 of the fleet protocol");
	rc = compressed_read(inflated, (struct slice){in.at, in.left}, FLEET_MAX_INFLATED_BYTES,
			     problem);
	*content = (struct slice){inflated->data, inflated->size};
	return rc == -ENODATA ? -EINVAL : rc;
}
