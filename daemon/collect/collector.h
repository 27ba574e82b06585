/* The thread that decodes what hosts post, and has it stored many requests at a time. */
#pragma once

#include "daemon/http/exchange.h"

struct collector;

int collector_start(const struct daemon *daemon, struct collector **collector,
		    struct problem *problem);

/* Answers what waits, which the hosts send again. The loop must have stopped. */
void collector_stop(struct collector *collector);

/* On the loop's thread. Takes over a POST to one of the fleet's paths, and replies in due course.
 */
void collector_take(struct collector *collector, struct exchange *exchange);
