/*
 * Hands merged changes to the writer, one set at a time, and pauses reading when it falls behind.
 */
#pragma once

#include "daemon/ingest/state.h"

bool commit_start(struct ingest *ingest);

/* Commits what is left, and returns whether that worked. */
bool commit_stop(struct ingest *ingest);
void commit_free(struct ingest *ingest);

/* Call this after each change to `filling`. */
void commit_soon(struct ingest *ingest);

/* What `commits_done` will be once all that has been merged so far is stored. */
static inline uint64_t commit_covering(const struct ingest *ingest)
{
	return ingest->commits_started + !changes_are_empty(&ingest->filling);
}
