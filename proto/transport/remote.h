/*
 * The HTTP client: blocking requests to one server. A URL is reached through libcurl, which is
 * loaded on first use. This machine's daemon is reached without it, so that memprofctl starts fast.
 */
#pragma once

#include "proto/base/buf.h"
#include "proto/base/cursor.h"
#include "proto/base/problem.h"

struct remote_reply {
	int status;
	struct buf head, body;
};

/* Takes a body in pieces. Nothing comes here unless the status is 200. */
struct remote_sink {
	/* False, with the reason, stops the download. */
	bool (*take)(void *argument, struct slice piece, struct problem *problem);
	void *argument;
};

/* The caller fills in all but the handle. */
struct remote {
	const char *url;     /* one that url_is_valid accepts */
	const char *ca_file; /* NULL for the system's certificates */
	const char *token;   /* for a bearer, or NULL */
	const char *login;   /* USER:PASSWORD, or NULL */
	const _Atomic bool *cancelled;
	int64_t timeout_ms;
	size_t max_reply_bytes;
	/* In place of a URL: returns a blocking socket that is connected to the server. */
	int (*connect)(int64_t timeout_ms, struct problem *problem);
	/*
	 * With this, a large body goes there as it arrives, and only its end is left in the reply.
	 */
	const struct remote_sink *sink;
	void *handle;
};

/*
 * GET of a path and query, or POST if there is a body. Returns 0 if a whole reply came, whatever
 * its status. The caller frees the reply either way.
 */
int remote_ask(struct remote *remote, const char *target, const struct slice *body,
	       struct remote_reply *reply, struct problem *problem);
void remote_reply_free(struct remote_reply *reply);

/* The value of one of the reply's headers; empty if it has none of that name. */
struct slice remote_header(struct remote_reply *reply, const char *name);

/* Closes the connection. The next request makes another. */
void remote_close(struct remote *remote);
