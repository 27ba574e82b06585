/* Serves the daemon's GET routes on the loopback address, under a path that only its user knows. */
#pragma once

#include <jansson.h>

#include "proto/base/problem.h"

struct gateway;

/* A route that memprofctl answers itself, on any thread. `answer` gives NULL with a problem. */
struct own_route {
	const char *path;
	json_t *(*answer)(const char *query, const void *argument, struct problem *problem);
	const void *argument;
};

/* Port 0 takes any free one. Returns 0 or a negative errno. */
int gateway_open(uint16_t port, struct own_route own_route, struct gateway **gateway,
		 struct problem *problem);

/* The page's address, which holds the token. */
const char *gateway_url(const struct gateway *gateway);

/* Until SIGINT, SIGTERM or SIGHUP. */
void gateway_serve(struct gateway *gateway);
void gateway_close(struct gateway *gateway);
