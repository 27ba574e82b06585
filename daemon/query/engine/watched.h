/* Processes that were attached to while they ran, or detached from. Answers say when that was. */
#pragma once

#include "daemon/query/engine/report.h"

struct watched {
	int64_t count;
	struct process latest; /* without its texts */
};

void watched_note(struct watched *watched, const struct process *process);
void watched_warn(struct report *report, const struct watched *watched);
