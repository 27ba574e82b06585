/* The source lines around a context's site, with their figures: for `show` and the web page. */
#pragma once

#include "client/ctl/commands/command.h"

#define SOURCE_DIR_OPTION                                                                  \
	{                                                                                  \
		"source-dir", "DIR", "look for source files under this directory first", 0 \
	}

/* Checks --source-dir, and settles which debuginfod servers to ask. Returns an exit status. */
int source_lines_prepare(const struct invocation *invocation);

/*
 * Asks for /v1/show with these parameters, and adds "source" to the answer. If only the source is
 * missing, it fails but still sets `answer`, which the caller frees. Returns an exit status.
 */
int source_lines_ask(const char *query, const char *directory, json_t **answer,
		     struct problem *problem);

void source_lines_print(json_t *source);
