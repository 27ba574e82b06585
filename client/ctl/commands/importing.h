/* Imports files, for `import` and for `run` on a program that has LLVM's runtime. */
#pragma once

#include "client/ctl/commands/command.h"
#include "client/ctl/commands/import_summary.h"
#include "proto/wire/wire.h"

struct importing {
	struct wire_hello names; /* the labels, and the service unless that is empty */
	char **binaries;	 /* files and directories; both lists end with NULL */
	char **paths;		 /* files, directories, and "-" for standard input */
	int64_t time_ms;	 /* UNKNOWN: each file's modification time */
};

/*
 * Prints errors and warnings to standard error, and waits for the daemon's commit. Returns whether
 * it got that far, and so *summary is valid.
 */
bool importing_run(const struct importing *importing, struct import_summary *summary);
