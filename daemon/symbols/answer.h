/*
 * What the symbolizer's child says: the address of the module's code plus 1, or 0; whether the
 * debug information is the system's; then for each address its quality, a number of frames, and
 * the frames, innermost first.
 */
#pragma once

#include "proto/formats/debug_info.h"

#define MAX_SYMBOL_BYTES 16384

/* Stored in the database. */
enum quality {
	QUALITY_NONE = 0,
	QUALITY_SYMBOL_TABLE = 1,
	QUALITY_DEBUG_INFO = 2,
};

static inline void answer_put_frame(struct buf *out, const struct source_frame *frame)
{
	const struct slice names[] = {frame->function, frame->linkage_name, frame->file};

	for (size_t i = 0; i < COUNT_OF(names); i++)
		buf_put_sized(out, names[i].data, MIN(names[i].size, MAX_SYMBOL_BYTES));
	buf_put_varint(out, frame->line);
	buf_put_varint(out, frame->column);
	buf_put_varint(out, frame->declaration_line);
}

static inline void answer_get_frame(struct cursor *in, struct source_frame *frame)
{
	frame->function = cursor_sized(in);
	frame->linkage_name = cursor_sized(in);
	frame->file = cursor_sized(in);
	frame->line = cursor_varint(in);
	frame->column = cursor_varint(in);
	frame->declaration_line = cursor_varint(in);
}
