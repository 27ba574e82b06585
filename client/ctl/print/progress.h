/* A progress bar on standard error, if that is a terminal. */
#pragma once

#include "proto/base/base.h"

/* Starts zeroed. */
struct progress {
	int64_t drawn_ms;
	bool is_shown;
};

void progress_show(struct progress *progress, size_t done, size_t total, const char *unit);

/* Before other output, and at the end. */
void progress_hide(struct progress *progress);
