/* Batches that come from files. Each is known by its digest, so that a file counts once. */
#pragma once

#include "daemon/ingest/state.h"

/* Merges the records just read, or adds a SKIPPED to `replies`. Returns NULL, or what is wrong. */
const char *imports_merge(struct ingest *ingest, struct series_item *series,
			  const struct wire_batch *batch, struct buf *replies);
