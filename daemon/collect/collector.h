/* The thread that decodes hosts' requests, and gives them to the writer in groups. */
#pragma once

#include "daemon/http/exchange.h"

struct collector;

int collector_start(const struct daemon *daemon, struct collector **collector,
		    struct problem *problem);

/* Refuses the waiting requests; their hosts will send them again. The loop must have stopped. */
void collector_stop(struct collector *collector);

/* On the loop's thread. Takes over a host's request, and replies once it is stored. */
void collector_take(struct collector *collector, struct exchange *exchange);
