/* The daemon's JSON, taken in pieces as it arrives: a whole answer may not fit in memory. */
#pragma once

#include <jansson.h>

#include "proto/base/buf.h"
#include "proto/base/cursor.h"
#include "proto/base/problem.h"

/* Starts as zeros, but for the first two where json_stream_split is used. */
struct json_stream {
	/* Gets each of the answer's rows, and the keys that came before them. May be NULL. */
	void (*take_row)(void *argument, json_t *answer, json_t *row);
	void *argument;

	size_t depth;
	bool has_begun, in_string, is_escaped, has_opened, in_rows;
	struct buf text, row; /* what is not printed, or not parsed, yet */
	json_t *head;
};

/* Prints the answer as print_json would. */
bool json_stream_print(void *stream, struct slice piece, struct problem *problem);

/* Gives the rows to take_row, and keeps the rest. */
bool json_stream_split(void *stream, struct slice piece, struct problem *problem);

/* After json_stream_split: the answer, without the rows that were taken. NULL if it is not JSON. */
json_t *json_stream_rest(struct json_stream *stream, struct problem *problem);

/* After json_stream_print. */
bool json_stream_is_whole(const struct json_stream *stream, struct problem *problem);
void json_stream_free(struct json_stream *stream);
