/* Batches that come from files. Each is known by its digest, so that a file counts once. */
#pragma once

#include "daemon/ingest/state.h"

/* Merges the records just read, or adds a SKIPPED to `replies`. Returns NULL, or what is wrong. */
const char *imports_merge(struct ingest *ingest, struct series_item *series,
			  const struct wire_batch *batch, struct buf *replies);

/* 0 if it is to be stored. The caller must then check ingest->db.error. */
enum wire_skip imports_reason_to_skip(struct ingest *ingest, const struct import_change *import);
const char *imports_reply_skipped(struct buf *output, int64_t number, enum wire_skip reason);
