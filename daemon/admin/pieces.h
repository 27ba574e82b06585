/* Files outgrow any request that is held in memory, so they are posted in pieces. */
#pragma once

#include "daemon/http/exchange.h"

#define PIECE_MAX_ID_DIGITS 32
#define PIECE_PARAMETERS "upload (up to 32 hex digits), offset, size"

struct piece {
	char upload[PIECE_MAX_ID_DIGITS + 1];
	int64_t offset, size; /* the latter of the whole file */
};

/* Without parameters, the body is the whole file. */
struct piece piece_new(const struct exchange *exchange);

/* Returns whether the parameter is one of a piece's, and valid. */
bool piece_set(struct piece *piece, const char *name, const char *value);

/* Gets the whole file. If it fails, the file is removed. */
typedef int file_taker(struct report *report, void *argument, int fd, const char *path);

/* Stores the body. After the last piece it calls `take`, and else it answers how far it has got. */
int piece_take(const struct piece *piece, struct exchange *exchange, struct report *report,
	       file_taker *take, void *argument);
