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
 * Takes the socket that systemd has passed under this name, or else makes it, in place of a stale
 * one; the caller holds the directory's lock.
 */
int listener_open(struct listener *listener, const char *directory, const char *name, mode_t mode,
		  struct problem *problem);

/* From here on, senders know that no daemon is there. A socket of systemd's stays, and queues. */
void listener_unlink(struct listener *listener);
void listener_close(struct listener *listener);

/* An error callback: out of descriptors, accept would fail again at once, so this takes a break. */
void listener_pause(struct evconnlistener *listener, void *argument);
