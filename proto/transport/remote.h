/* Blocking requests to one server over HTTPS, through libcurl, which is loaded on first use. */
#pragma once

#include "proto/base/buf.h"
#include "proto/base/cursor.h"
#include "proto/base/problem.h"

/* The caller fills in all but the handle. */
struct remote {
	const char *url;     /* one that url_is_valid accepts */
	const char *ca_file; /* NULL for the system's certificates */
	const char *token;   /* for a bearer, or NULL */
	const char *login;   /* USER:PASSWORD, or NULL */
	const _Atomic bool *cancelled;
	int64_t timeout_ms;
	size_t max_reply_bytes;
	void *handle;
};

struct remote_reply {
	int status;
	struct buf head, body;
};

/*
 * GET of a path and query, or POST if there is a body. Returns 0 if a whole reply came, whatever
 * its status. The caller frees the reply either way.
 */
int remote_ask(struct remote *remote, const char *target, const struct slice *body,
	       struct remote_reply *reply, struct problem *problem);
void remote_reply_free(struct remote_reply *reply);

/* Closes the connection. The next request makes another. */
void remote_close(struct remote *remote);
