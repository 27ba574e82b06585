/* Runs a command as if this process were not in between. */
#pragma once

#include <sys/types.h>

#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

/*
 * Starts the command, passes signals on to it, and returns its wait status; -1 if it cannot fork.
 * Sets `pid`, which may be NULL, to its process id, or to 0 if it could not be executed.
 */
int supervise(char **command, pid_t *pid);

/* Returns the command's exit status, or dies of the signal that it died of. */
int supervise_mimic(int wait_status);
