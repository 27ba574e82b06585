/* Adds up the watched blocks of each context by their idle time, for the reports. */
#pragma once

#include "client/lib/stream.h"
#include "client/runtime/core/contexts.h"

/* From now on it learns of every freed and every held sample. False without address space. */
bool ledger_init(void);

void ledger_count_allocated(struct context *context, size_t size, uint32_t weight,
			    unsigned thinning);

/* Once a report has surveyed all live blocks. */
void ledger_end_survey(void);

/* Adds the context's records to the report if the daemon knows its stack, and begins anew. */
void ledger_report(struct stream *stream, struct context *context);
