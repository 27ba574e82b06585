/* The options that `run` and `attach` pass to the runtime. They become variables of this process.
 */
#pragma once

#include "client/ctl/commands/command.h"

#define SERVICE_OPTION                                                                            \
	{                                                                                         \
		"service", "NAME", "file the profile under this name (default: the program's)", 0 \
	}
#define LABEL_OPTION                                                 \
	{                                                            \
		"label", "K=V", "attach a label; may be repeated", 0 \
	}
#define STATS_OPTION                                                                \
	{                                                                           \
		"stats", NULL, "keep the allocator statistics when sampling too", 0 \
	}
#define NO_MMAP_OPTION                                                                        \
	{                                                                                     \
		"no-mmap", NULL, "do not track the mappings that the program makes itself", 0 \
	}

/* Checks the options, and the variables that they do not replace. Returns an exit status. */
int runtime_variables_set(const struct invocation *invocation);
