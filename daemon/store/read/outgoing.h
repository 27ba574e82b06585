/*
 * Reads a host's next batch from its outbox, and the definitions that the batch needs. Each call is
 * one transaction, so that none stays open while the host waits for the collector.
 */
#pragma once

#include "daemon/store/db/db.h"
#include "proto/fleet/batch.h"

/* A context that the batch uses. The key is its row in this database. */
struct outgoing_context {
	int64_t key;
	struct context_name {
		uint64_t id;
		int64_t uid;
	} name;
	int64_t number; /* at the collector; 0 until that is known */
};

struct outgoing {
	struct batch_header header; /* the caller fills in the host and the release */
	struct delta delta;
	struct table contexts;
	int64_t newest;	 /* the last number that the outbox has given out */
	int64_t damaged; /* the number of an entry that cannot be read; or 0 */
};

/* Merges the oldest entries of one incarnation, if there are any. Free it even on failure. */
bool outgoing_read(struct outgoing *outgoing, struct db *db, int64_t running_incarnation);
void outgoing_free(struct outgoing *outgoing);

/* How far outgoing_define has got. It starts zeroed. */
struct defining {
	size_t next_location, next_context;
	struct buf contexts; /* size_t: indexes of the contexts in the last part, in order */
};

/* Appends the next part of the definitions: changed symbols, and contexts that have no number. */
bool outgoing_define(struct outgoing *outgoing, struct db *db, struct defining *defining,
		     struct buf *out);

/* Every context must have its number. Afterwards `outgoing` can only be freed. */
void outgoing_encode(struct outgoing *outgoing, struct buf *out);
