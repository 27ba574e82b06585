/* Threads that answer requests, each with a read-only connection of its own. */
#pragma once

#include "daemon/http/exchange.h"

struct workers;

/* `finished` is made active whenever there is something for workers_take. */
int workers_start(const struct daemon *daemon, struct event *finished, struct workers **workers,
		  struct problem *problem);

/* False if too many requests wait already. */
bool workers_give(struct workers *workers, struct exchange *exchange);

/* An answered exchange, or NULL. */
struct exchange *workers_take(struct workers *workers);

/* Cuts running queries short, and answers the waiting ones with an error. */
void workers_stop(struct workers *workers);
void workers_free(struct workers *workers);
