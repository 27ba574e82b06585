/*
 * Keeps track of TCP connections. libevent reads a whole request before it calls us, and does not
 * limit connections. So connections that have shown no token ("strangers") get a small body limit
 * and a short timeout, and are the first to be closed when there are too many.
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

/* Call this after evhttp_free. */
void peers_stop(struct peers *peers);

/*
 * Call this for each request. False if the connection is untracked: when new_stream runs out of
 * memory, libevent makes a plain connection instead, and that must be refused.
 */
bool peers_note_request(struct peers *peers, struct evhttp_request *request, enum right right);
