/* Requests to the daemon: on this machine's control socket, or to the collector that was chosen. */
#pragma once

#include <jansson.h>

#include "proto/base/exit_status.h"
#include "proto/transport/remote.h"

/* Sends all later requests to a collector. `ca_file` may be NULL. Returns an exit status. */
int control_use_server(const char *url, const char *token_file, const char *ca_file,
		       struct problem *problem);

/* For a request that the daemon may take longer over than the usual 5 minutes. */
void control_set_timeout(int64_t timeout_ms);

/*
 * GET of a path and query, or POST if there is a body, from any thread. `sink` may be NULL. False
 * if no whole reply came. The caller frees the reply either way.
 */
bool control_exchange(const char *target, const struct slice *body, const struct remote_sink *sink,
		      struct remote_reply *reply, struct problem *problem);

/* The same GET of something that takes the daemon no time, so it is hung if no reply comes soon. */
bool control_get_promptly(const char *target, struct remote_reply *reply, struct problem *problem);

/* Describes why the daemon refused a request. Returns an exit status. */
int control_explain(struct remote_reply *reply, struct problem *problem);

/* Appends NAME=VALUE to a query string. */
void control_put_parameter(struct buf *query, const char *name, const char *value);

/*
 * These ask /v1/ROUTE, and return an exit status. The first gives the sink the whole body, and sets
 * `summary`, which may be NULL, to the header that comes with a file. With EXIT_DONE, the caller
 * frees what they set.
 */
int control_download(const char *route, struct buf *query, const struct slice *body,
		     const struct remote_sink *sink, json_t **summary, struct problem *problem);
int control_ask(const char *route, struct buf *query, const struct slice *body, struct buf *answer,
		json_t **summary, struct problem *problem);
/* POST of a file, in pieces. The answer is that to the last. */
int control_upload(const char *route, struct buf *query, struct slice file, json_t **answer,
		   struct problem *problem);
int control_ask_json(const char *route, struct buf *query, const struct slice *body,
		     json_t **answer, struct problem *problem);
