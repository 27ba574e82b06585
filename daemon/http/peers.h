/*
 * The TCP connections. libevent reads a whole request before it says a word, and has no limit on
 * connections, so this keeps those without a token small, short-lived and unable to crowd others
 * out.
 */
#pragma once

#include <event2/http.h>
#include <sys/queue.h>

#include "daemon/http/access.h"
#include "proto/base/table.h"

struct peers {
	const struct access *access;
	struct table by_connection;
	TAILQ_HEAD(, peer) arriving, strangers; /* the oldest first */
	struct event *arrived;
};

/* Sets the server's limits too. False without memory. */
bool peers_start(struct peers *peers, struct event_base *base, struct evhttp *http,
		 const struct access *access);

/* After evhttp_free. */
void peers_stop(struct peers *peers);

/* A whole request has come. False on a plain connection that libevent made for lack of memory. */
bool peers_note_request(struct peers *peers, struct evhttp_request *request, enum right right);
