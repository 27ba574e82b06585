/* The TCP listener: reports for those with the read token, batches from those with the write token.
 */
#pragma once

#include "daemon/http/server.h"

struct front;

int front_start(struct daemon *daemon, struct http_server *http, struct front **front,
		struct problem *problem);

/* Reads the tokens and the certificate again. If one is wrong, all stay as they were. */
void front_reload(struct front *front);

/* After http_stop, which answers the reports that were asked for here. */
void front_stop(struct front *front);
