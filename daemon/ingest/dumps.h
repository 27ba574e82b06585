/* Receives other profilers' dumps, and finds the process that each belongs to. */
#pragma once

#include "daemon/ingest/definitions.h"
#include "daemon/ingest/state.h"

/* Each returns NULL, or what is wrong. The first takes the batch that `ingest` has just read. */
const char *dumps_add_records(const struct ingest *ingest, struct dump_change *dump);
const char *dumps_add_names(struct dump_change *dump, const struct definitions *modules,
			    struct slice payload);

/* Merges the dump, or replies that it was skipped. It leaves `dump` empty. */
const char *dumps_end(struct ingest *ingest, struct series_item *series, struct dump_change *dump,
		      struct slice payload, struct buf *replies);
