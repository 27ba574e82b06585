/* Blocking connections to the daemon. */
#pragma once

#include "proto/base/problem.h"
#include "proto/transport/places.h"

/*
 * Connects to INGEST_SOCKET or CONTROL_SOCKET, giving a daemon that has just been started a moment
 * to listen. Each later read or write times out after `timeout_ms`. Returns a descriptor.
 */
int socket_connect(const char *name, int64_t timeout_ms, struct problem *problem);

/* Waits until the daemon has committed all that anyone has sent it so far. */
int socket_sync(struct problem *problem);

/* The ingest socket at which a daemon listens now. It does not wait for one that is starting. */
bool socket_find_daemon(struct sockaddr_un *address);
