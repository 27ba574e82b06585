/* HTTP on the control socket. The loop reads and writes; workers answer. */
#pragma once

#include "daemon/http/exchange.h"

struct http_server;

int http_start(const struct daemon *daemon, int listening_fd, struct http_server **server,
	       struct problem *problem);
void http_stop(struct http_server *server);

/* Takes over a request from any listener, and replies in due course. */
void http_answer(struct http_server *server, struct exchange *exchange);
