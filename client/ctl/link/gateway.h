/* Serves the daemon's GET routes on the loopback address, under a path that only its user knows. */
#pragma once

#include "proto/base/problem.h"

struct gateway;

/* Port 0 takes any free one. Returns 0 or a negative errno. */
int gateway_open(uint16_t port, struct gateway **gateway, struct problem *problem);

/* The page's address, which holds the token. */
const char *gateway_url(const struct gateway *gateway);

/* Until SIGINT, SIGTERM or SIGHUP. */
void gateway_serve(struct gateway *gateway);
void gateway_close(struct gateway *gateway);
