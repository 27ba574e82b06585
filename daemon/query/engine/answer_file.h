/*
 * A file with no name that holds a large answer until it is sent. The query can then end its read
 * transaction and free its memory, however slowly the client downloads. All zeros is an empty one.
 */
#pragma once

#include "proto/base/buf.h"

#define ANSWER_PIECE_BYTES ((size_t)1 << 20)

struct answer_file {
	int fd;
	bool is_open;
	bool is_full;  /* it takes no more, so the rest of the answer stays in memory */
	int64_t size;  /* of the content, before compression */
	off_t end, at; /* where to write, and where to read */
};

/* Moves the buffer's content to the file, or as much of it as there is room for. */
void answer_file_take(struct answer_file *file, const char *directory, struct buf *content);

/* Replaces the buffer's content with the next piece. False at the end, or with `failed` set. */
bool answer_file_read(struct answer_file *file, struct buf *piece);

void answer_file_close(struct answer_file *file);
