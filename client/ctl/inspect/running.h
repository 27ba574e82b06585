/* What /proc says about a running process. Most of it takes root, or the process's own user. */
#pragma once

#include <limits.h>

#include "proto/base/base.h"

/* A path by which its program can be read. Returns 0, or a negative errno. */
int running_program(int64_t pid, char path[PATH_MAX]);

bool running_has_mapped(int64_t pid, const char *file_name);

/* The value that a variable had at the process's start, for the caller to free; or NULL. */
char *running_variable(int64_t pid, const char *name);

/* A value in its status file, likewise. */
char *running_status(int64_t pid, const char *key);

/* The same as a number, or UNKNOWN. */
int64_t running_status_number(int64_t pid, const char *key);
