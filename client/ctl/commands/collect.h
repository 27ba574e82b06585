/* `run` for a program that is linked with LLVM's runtime, which writes a file when it exits. */
#pragma once

#include "client/ctl/inspect/binary.h"

/*
 * Runs the command, imports what it wrote, and returns its wait status; -1 if it cannot start.
 * `output` is the file to import into, or NULL for the daemon. For a file, this starts recording.
 */
int collect_at_exit(char **command, struct binary *binary, const char *output);
