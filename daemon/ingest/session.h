/* What one sender has defined, and the meaning of each of its messages. It does no I/O. */
#pragma once

#include "daemon/ingest/definitions.h"
#include "daemon/ingest/state.h"

struct session {
	struct ingest *ingest;
	struct ucred peer;
	struct series_item *series;   /* NULL before the greeting */
	struct process_item *process; /* NULL for an import */
	struct wire_schema schema;
	struct definitions modules, stacks;
	struct dump_change dump;	   /* the one being received */
	struct buf unclaimed_fds;	   /* int: received ahead of their messages */
	struct buf waiting_files;	   /* claimed, and waiting for a valid batch */
	struct buf replies;		   /* not sent yet */
	int offered_table, offered_rollup; /* descriptors for the caller to take, or -1 */
	bool wants_reading; /* likewise: the process has asked for its table to be read now */
	bool is_relayed;    /* it passes on the spool file of another process */
	int64_t acknowledged;
	bool wants_signs;     /* of progress, while a SYNC waits */
	uint64_t syncs_asked; /* SYNCs that the barrier has not taken up yet */
};

void session_init(struct session *session, struct ingest *ingest, const struct ucred *peer);
void session_free(struct session *session);

/* What it holds, for its user's account. */
size_t session_bytes(const struct session *session);
size_t session_descriptors(const struct session *session);

/* Handles the whole messages in `in`, and moves past them. Returns NULL, or what is wrong. */
const char *session_handle(struct session *session, struct cursor *in);
