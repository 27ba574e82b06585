/* The listening Unix sockets. */
#pragma once

#include <event2/listener.h>
#include <sys/types.h>
#include <sys/un.h>

#include "proto/base/problem.h"

#define LISTENER_BACKLOG 4096

struct listener {
	int fd;
	char own_path[sizeof(((struct sockaddr_un *)0)->sun_path)]; /* "" if systemd made it */
};

bool listener_is_passed(const char *name);

/*
 * Uses the socket that systemd has passed under this name. Otherwise it creates the socket,
 * replacing a stale one. The caller holds the directory's lock.
 */
int listener_open(struct listener *listener, const char *directory, const char *name, mode_t mode,
		  struct problem *problem);

/*
 * Stops listening, so senders see that no daemon runs. systemd's socket stays open and queues them.
 */
void listener_unlink(struct listener *listener);
void listener_close(struct listener *listener);

/*
 * An error callback that pauses the listener. Without descriptors, accept would fail again at once.
 */
void listener_pause(struct evconnlistener *listener, void *argument);
