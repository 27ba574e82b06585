/* The daemon's directories, and the locks that keep a second daemon out of them. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "proto/base/problem.h"

/* Formats a path. False, with errno set, if it is too long. */
bool path_format(char out[PATH_MAX], const char *format, ...) PRINTF_LIKE(2, 3);

/* Creates the directory, with `mode`, and any missing parents. Returns 0 or a negative errno. */
int directory_create(const char *path, mode_t mode);

/* Creates and locks a directory. Returns the lock's descriptor. `option` names it in messages. */
int directory_claim(const char *path, mode_t mode, const char *option, struct problem *problem);
