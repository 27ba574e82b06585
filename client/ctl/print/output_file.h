/* A file that a download is saved to. A regular file is replaced in one step, once it is whole. */
#pragma once

#include <limits.h>
#include <stdio.h>

#include "proto/base/cursor.h"
#include "proto/base/problem.h"

/* Starts with only the first two set. */
struct output_file {
	const char *path; /* "-" is standard output */
	bool is_backup;	  /* then it is private, synced, and never written through a link */
	FILE *stream;
	char temporary[PATH_MAX + 32]; /* or "" */
	int64_t size;
};

/* The first write does this too. */
bool output_file_open(struct output_file *file, struct problem *problem);
bool output_file_write(void *file, struct slice piece, struct problem *problem);

/* Keeps the file if it is whole, and otherwise removes it. Returns whether it was kept. */
bool output_file_close(struct output_file *file, bool is_whole, struct problem *problem);
