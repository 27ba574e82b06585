/* The configuration file: lines of `setting = value`. */
#pragma once

#include <stdio.h>

#include "daemon/core/config.h"

/* Returns 0, or -EBADMSG with a problem that starts with "PATH:LINE:". */
int config_file_read(struct config *config, FILE *file, const char *path, struct problem *problem);
