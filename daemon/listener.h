/* The listening Unix sockets. */
#pragma once

#include <event2/listener.h>
#include <sys/types.h>

#include "proto/util/problem.h"

/* Replaces a stale socket; the caller holds the directory's lock. Returns a descriptor. */
int listener_open(const char *directory, const char *name, mode_t mode, struct problem *problem);
void listener_unlink(const char *directory, const char *name);

/* An error callback: out of descriptors, accept would fail again at once, so this takes a break. */
void listener_pause(struct evconnlistener *listener, void *argument);
