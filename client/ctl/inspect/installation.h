/* Finds the files that were installed, or built, along with this program. */
#pragma once

#include <limits.h>

#include "proto/base/problem.h"

#define RUNTIME_LIBRARY "libmemprofd_rt.so"

/* The absolute path of one of our libraries, wherever the installation has been moved to. */
bool installation_library(const char *name, char out[PATH_MAX], struct problem *problem);
