/* Sends a host's outbox to its collector at every forward-interval, on a thread of its own. */
#pragma once

#include "daemon/core/daemon.h"
#include "daemon/core/periodic.h"

int forwarder_start(const struct daemon *daemon, struct periodic **forwarding,
		    struct problem *problem);

/* Tries for a moment to send what is left. */
void forwarder_stop(struct periodic *forwarding);
