/*
 * memprofctl starts a memprofd of its own to record a file, or to answer from one. That daemon's
 * standard input is a socket, the lifeline. It sends its news there once it is ready and again when
 * it has finished, and it finishes when memprofctl closes the other end or dies.
 */
#pragma once

#include <limits.h>

#include "proto/base/problem.h"

/*
 * Its arguments are one of these:
 *   PRIVATE_NAME PRIVATE_RECORD FILE WINDOW
 *   PRIVATE_NAME PRIVATE_READ FILE [BASE_FILE]
 */
#define PRIVATE_NAME "memprofd-private"
#define PRIVATE_RECORD "record"
#define PRIVATE_READ "read"

/* A byte that memprofctl sends before it closes the lifeline, to have no file written. */
#define PRIVATE_DISCARD 'd'

struct private_news {
	struct problem problem; /* its cause is empty if all is well */
	char directory[96];	/* has its socket and its scratch files */
};

/* Creates the directory, which only its owner may enter. Returns 0 or a negative errno. */
int private_directory_create(struct private_news *news);

/* Removes it with all that is in it. */
void private_directory_remove(const struct private_news *news);
