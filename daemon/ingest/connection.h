/* One sender's socket: bytes and descriptors in, replies out. */
#pragma once

#include "daemon/ingest/limits.h"
#include "daemon/ingest/session.h"

/* For `sync_commit`, while the barrier reads the sockets and then the shared tables. */
#define SYNC_DRAINING UINT64_MAX
#define SYNC_READING (UINT64_MAX - 1)

struct connection {
	struct session session;
	TAILQ_ENTRY(connection) link;
	int fd;
	struct account account;
	struct event *readable, *writable;
	struct buf input; /* the start of a message that is not whole yet */
	bool needs_drain;
	uint64_t syncs_waiting, sync_commit; /* that many SYNCs wait for that commit */
	uint64_t sync_round;		     /* of the tables' readers */
	int64_t sync_patience_ms;	     /* until when other users' tables are waited for */
};

/* `peer` is NULL to ask the socket. */
void connection_open(struct ingest *ingest, int fd, const struct ucred *peer);
void connection_close(struct connection *connection);

/* Reads all that the peer has sent so far. This may close the connection. */
void connection_drain(struct connection *connection);

/* Sends the acknowledgements and other replies that are due. */
void connection_reply(struct connection *connection);
