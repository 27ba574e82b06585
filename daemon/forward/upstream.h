/* A host's conversation with its collector. It runs on the forwarder's thread. */
#pragma once

#include "daemon/core/daemon.h"
#include "proto/transport/remote.h"
#include "proto/transport/secret.h"

struct upstream {
	const struct daemon *daemon;
	struct db db;
	struct remote remote;
	struct secrets token;
	char ca_path[PATH_MAX];
	struct table numbers; /* what the collector calls our contexts */
};

int upstream_open(struct upstream *upstream, const struct daemon *daemon,
		  const _Atomic bool *cancelled, struct problem *problem);
void upstream_close(struct upstream *upstream);

/* Sends all that the outbox holds now; if that is nothing, it only makes contact. */
int upstream_forward(struct upstream *upstream, struct problem *problem);
