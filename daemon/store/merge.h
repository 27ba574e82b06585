/*
 * Adds a file of `run -o`, or a host's backup, to the database. It reads the file as a report would
 * and writes it as if it had just been sent, so it is rolled up and forwarded like any other data.
 */
#pragma once

#include "daemon/core/config.h"
#include "daemon/store/read/reader.h"

struct merge {
	const struct config *config;
	const struct profile_file *file;
	int64_t uid;	     /* all of it becomes this user's, as with any import */
	const char *service; /* in place of the file's; or NULL */
	const char *labels;  /* a JSON object of those to add; or NULL */

	/* The outcome. */
	struct problem refusal; /* its cause is empty unless nothing could be stored */
	bool is_known;		/* it has been imported before */
	int64_t allocs, alloc_bytes, checks;
};

/* A writer_function. */
void merge_write(struct db *db, void *merge);
