/* What the formats for viewers share: they are written from each stack's sums. */
#pragma once

#include "daemon/query/engine/sums.h"
#include "daemon/query/export/export.h"

typedef void sums_writer(struct report *report, const struct sums *sums,
			 const struct metric *metric);

/* Collects, writes and sums up. To have nothing of the metric asked for is an error. */
int export_sums(struct report *report, sums_writer *write);
