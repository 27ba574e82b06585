/* The `listen` address. The read token gives reports, and the write token lets hosts send. */
#pragma once

#include "daemon/http/server.h"

struct tcp_server;

int tcp_server_start(struct daemon *daemon, struct http_server *http, struct tcp_server **server,
		     struct problem *problem);

/* Reads the tokens and the certificate again. If one is wrong, all stay as they were. */
void tcp_server_reload(struct tcp_server *server);

/* Call this after http_stop, because that answers the reports that were requested here. */
void tcp_server_stop(struct tcp_server *server);
