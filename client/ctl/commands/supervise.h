/* Runs a command as if this process were not in between. */
#pragma once

#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

/*
 * Starts the command, passes signals on to it, and returns its wait status; -1 if it cannot fork.
 */
int supervise(char **command);

/* Returns the command's exit status, or dies of the signal that it died of. */
int supervise_mimic(int wait_status);
