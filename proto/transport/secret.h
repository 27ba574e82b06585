/* Tokens and passwords. They come from files, and no message ever holds one. */
#pragma once

#include <limits.h>

#include "proto/base/problem.h"

#define SECRET_MAX_FILE_BYTES 4096

/* One on each line of the file, so that an old and a new one can both be valid for a while. */
struct secrets {
	size_t count;
	char text[SECRET_MAX_FILE_BYTES + 1]; /* each with its NUL */
};

/*
 * The file that a setting means: a name without a slash is looked for among systemd's credentials
 * first. If `setting` is NULL, it is the credential `name`, if there is one. NULL if there is none.
 */
const char *secret_path(const char *setting, const char *name, char out[PATH_MAX]);

int secrets_read(struct secrets *secrets, const char *path, struct problem *problem);

/* Takes the same time wherever a wrong one differs. */
bool secrets_include(const struct secrets *secrets, const char *candidate);
