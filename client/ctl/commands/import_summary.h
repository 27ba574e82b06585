/* What an import has stored, and how that is printed. */
#pragma once

#include "proto/base/base.h"

struct import_result;

struct import_summary {
	int64_t imported, already_imported, failed; /* files */
	int64_t superseded; /* dumps that are older than a stored one of their process */
	int64_t allocs, alloc_bytes, checks;
	/* Of other profilers' dumps. A figure that they lack is UNKNOWN. */
	int64_t dumped_processes, live_objects, live_bytes;
};

/* Adds the last dump of each process, since that includes the earlier ones. */
void import_summary_add_dumps(struct import_summary *summary, const struct import_result *results,
			      size_t count);

void import_summary_print(const struct import_summary *summary);
void import_summary_print_json(const struct import_summary *summary);
