/* A blocking conversation on the ingest socket, for senders that have files rather than a heap. */
#pragma once

#include "proto/base/problem.h"
#include "proto/wire/wire.h"

/* Starts zeroed but for `fd`. The first failure sticks, and `problem` describes it. */
struct channel {
	int fd;
	const _Atomic bool *cancelled; /* may be NULL */
	struct buf output;	       /* messages not yet sent */
	struct buf input;
	struct buf skipped; /* struct channel_skip */
	bool synced;
	int error; /* -EPROTO if the daemon refused a message */
	struct problem problem;
};

struct channel_skip {
	uint64_t batch, reason;
};

/* Closes the socket too. */
void channel_close(struct channel *channel);

/* Each of these sends `output` first, and returns whether all is well so far. */
bool channel_flush(struct channel *channel);
bool channel_send_file(struct channel *channel, uint64_t module, int fd);

/* Waits until the daemon has committed everything. */
bool channel_sync(struct channel *channel);
