/* One sender's socket: bytes and descriptors in, replies out. */
#pragma once

#include "daemon/ingest/limits.h"
#include "daemon/ingest/session.h"

/* For `sync_commit`, while the barrier does not know the commit yet. */
#define SYNC_UNPLACED UINT64_MAX

struct connection {
	struct session session;
	TAILQ_ENTRY(connection) link;
	int fd;
	struct account account;
	struct event *readable, *writable;
	struct buf input; /* the start of a message that is not whole yet */
	bool needs_drain;
	uint64_t syncs_waiting, sync_commit; /* that many SYNCs wait for that commit */
};

/* `peer` is NULL to ask the socket. */
void connection_open(struct ingest *ingest, int fd, const struct ucred *peer);
void connection_close(struct connection *connection);

/* Reads all that the peer has sent so far. This may close the connection. */
void connection_drain(struct connection *connection);

/* Sends the acknowledgements and other replies that are due. */
void connection_reply(struct connection *connection);
