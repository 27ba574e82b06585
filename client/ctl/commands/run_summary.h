/* What `run` says on a terminal once the command has ended. */
#pragma once

#include <sys/types.h>

/* Both print to standard error, and stay silent if they cannot ask. */
void run_summary_of_file(const char *path);
void run_summary_of_process(pid_t pid);
