#include "client/ctl/print/json_stream.h"

#include <errno.h>
#include <stdio.h>

#include "proto/base/text.h"

#define MAX_DEPTH 64
#define INDENT 2
#define ROWS_START "\"rows\":["
#define PRINT_AT_BYTES ((size_t)64 << 10)

static bool not_json(struct problem *problem)
{
	return problem_set(problem, false, "the daemon's answer is not JSON");
}

/* Follows the strings and brackets past one byte. False if it cannot be part of a JSON object. */
static bool step(struct json_stream *stream, uint8_t byte)
{
	if (stream->in_string) {
		stream->in_string = byte != '"' || stream->is_escaped;
		stream->is_escaped = byte == '\\' && !stream->is_escaped;
		return byte >= ' ';
	}
	if (!stream->depth && byte != '\n' && (stream->has_begun || byte != '{'))
		return false;
	stream->has_begun |= byte == '{';
	stream->in_string = byte == '"';
	stream->depth += byte == '{' || byte == '[';
	stream->depth -= byte == '}' || byte == ']';
	return stream->depth <= MAX_DEPTH && byte < 0x7f && (byte >= ' ' || byte == '\n');
}

/* How many bytes at the start are plain text within a string, and so need no step. */
static size_t plain_size(const struct json_stream *stream, const uint8_t *at, const uint8_t *end)
{
	const uint8_t *next = at;

	if (!stream->in_string || stream->is_escaped)
		return 0;
	while (next < end && *next >= ' ' && *next < 0x80 && *next != '"' && *next != '\\')
		next++;
	return (size_t)(next - at);
}

static void put_line_break(struct buf *out, size_t depth)
{
	if (!buf_reserve(out, 1 + INDENT * depth))
		return;
	out->data[out->size] = '\n';
	memset(out->data + out->size + 1, ' ', INDENT * depth);
	out->size += 1 + INDENT * depth;
}

/* Output is ASCII, so that no control character of any kind reaches a terminal. */
static void put_non_ascii(struct json_stream *stream, uint8_t byte)
{
	uint32_t code;

	buf_put_byte(&stream->row, byte);
	if (!text_decode((struct slice){stream->row.data, stream->row.size}, &code))
		return;
	if (code > 0xffff)
		buf_printf(&stream->text, "\\u%04X", 0xd800 + ((code - 0x10000) >> 10));
	buf_printf(&stream->text, "\\u%04X", code > 0xffff ? 0xdc00 + (code & 0x3ff) : code);
	buf_truncate(&stream->row, 0);
}

/* For a byte outside strings, after its step. An empty object or array stays on one line. */
static void put_punctuated(struct json_stream *stream, uint8_t byte)
{
	bool opens = byte == '{' || byte == '[', closes = byte == '}' || byte == ']';

	if (stream->has_opened != closes)
		put_line_break(&stream->text, stream->depth - opens);
	buf_put_byte(&stream->text, byte);
	if (byte == ',')
		put_line_break(&stream->text, stream->depth);
	else if (byte == ':')
		buf_put_byte(&stream->text, ' ');
	stream->has_opened = opens;
}

static bool print_text(struct buf *text, struct problem *problem)
{
	bool is_printed =
		!text->failed && (!text->size || fwrite(text->data, text->size, 1, stdout));

	buf_truncate(text, 0);
	return is_printed ||
	       problem_set(problem, false, "cannot write the output: %s", strerror(errno));
}

bool json_stream_print(void *argument, struct slice piece, struct problem *problem)
{
	struct json_stream *stream = argument;

	for (size_t i = 0; i < piece.size; i++) {
		size_t plain = plain_size(stream, piece.data + i, piece.data + piece.size - 1);
		bool was_in_string = stream->in_string;
		uint8_t byte;

		buf_put(&stream->text, piece.data + i, plain);
		byte = piece.data[i += plain];
		if (!step(stream, byte) || (stream->row.size && byte < 0x80))
			return not_json(problem);
		if (!was_in_string)
			put_punctuated(stream, byte);
		else if (byte < 0x80)
			buf_put_byte(&stream->text, byte);
		else
			put_non_ascii(stream, byte);
		if (stream->text.size >= PRINT_AT_BYTES && !print_text(&stream->text, problem))
			return false;
	}
	return print_text(&stream->text, problem);
}

static json_t *parse(const struct buf *text)
{
	return text->failed ? NULL : json_loadb((const char *)text->data, text->size, 0, NULL);
}

static bool begin_rows(struct json_stream *stream)
{
	struct buf *text = &stream->text;
	size_t size = text->size;

	if (size < strlen(ROWS_START) ||
	    memcmp(text->data + size - strlen(ROWS_START), ROWS_START, strlen(ROWS_START)) != 0)
		return true;
	buf_put_text(text, "]}");
	stream->head = parse(text);
	text->size = size;
	return stream->in_rows = stream->head;
}

static bool end_row(struct json_stream *stream)
{
	json_t *row = parse(&stream->row);

	if (!row)
		return false;
	stream->take_row(stream->argument, stream->head, row);
	json_decref(row);
	buf_truncate(&stream->row, 0);
	return true;
}

/* The answer has depth 1, its array of rows 2, and the inside of a row 3 or more. */
static bool split_at(struct json_stream *stream, uint8_t byte)
{
	size_t before = stream->depth;

	if (!step(stream, byte))
		return false;
	stream->in_rows &= stream->depth >= 2;
	if (!stream->in_rows) {
		buf_put_byte(&stream->text, byte);
		return !stream->take_row || stream->head || before != 1 || stream->depth != 2 ||
		       begin_rows(stream);
	}
	if (MAX(before, stream->depth) > 2)
		buf_put_byte(&stream->row, byte);
	return before != 3 || stream->depth != 2 || end_row(stream);
}

bool json_stream_split(void *argument, struct slice piece, struct problem *problem)
{
	struct json_stream *stream = argument;

	for (size_t i = 0; i < piece.size; i++) {
		size_t plain = plain_size(stream, piece.data + i, piece.data + piece.size - 1);

		buf_put(stream->in_rows ? &stream->row : &stream->text, piece.data + i, plain);
		if (!split_at(stream, piece.data[i += plain]))
			return not_json(problem);
	}
	return true;
}

json_t *json_stream_rest(struct json_stream *stream, struct problem *problem)
{
	json_t *answer = parse(&stream->text);

	if (!answer)
		not_json(problem);
	return answer;
}

bool json_stream_is_whole(const struct json_stream *stream, struct problem *problem)
{
	return (stream->has_begun && !stream->depth) || not_json(problem);
}

void json_stream_free(struct json_stream *stream)
{
	buf_free(&stream->text);
	buf_free(&stream->row);
	json_decref(stream->head);
}
