/*
 * A file of `run -o`, or a backup: a database that someone else may have made. It is never written
 * to, and nothing in it is believed until it has been checked.
 */
#pragma once

#include <limits.h>

#include "daemon/store/db/db.h"

#define PROFILE_FILE_MAX_ID ((int64_t)1 << 48)

struct profile_file {
	char path[PATH_MAX]; /* of the file itself, or of a copy that this release can read */
	int64_t end_ms;	     /* just after the last thing that it records; 0 if it is empty */
};

/*
 * Checks the file. If it is compressed, or of an earlier release, `scratch` becomes a copy, which
 * the caller removes; unpacking takes up to `max_unpacked` bytes of memory. `is_cancelled` is as
 * for sqlite3_progress_handler. A problem does not name the file. Returns 0, -ENOEXEC if the file
 * is to blame, or another negative errno.
 */
int profile_file_prepare(struct profile_file *file, const char *path, const char *scratch,
			 int64_t max_unpacked, int (*is_cancelled)(void *), void *argument,
			 struct problem *problem);

/* Opens a connection that only reads, and creates no file beside it. */
int profile_file_open(struct db *db, const struct profile_file *file, struct problem *problem);

/* In profile_check.c. Each fails the connection with what it has found. */
void profile_check_schema(struct db *db, int64_t version);
void profile_check_values(struct db *db);
