/* Sends the outbox to the collector at every forward-interval, on a thread of its own. */
#pragma once

#include "daemon/core/periodic.h"
#include "daemon/forward/upstream.h"

struct forwarder {
	struct upstream upstream;
	struct periodic periodic;
};

int forwarder_start(const struct daemon *daemon, struct forwarder **forwarder,
		    struct problem *problem);

/* Tries for a moment to send what is left. */
void forwarder_stop(struct forwarder *forwarder);
