/* HTTP requests on the control socket, or to the server that was chosen. */
#pragma once

#include "client/ctl/commands/command.h"

struct control_reply {
	int status;
	char content_type[128];
	json_t *summary; /* of a body that is not JSON; or NULL */
	struct buf body;
};

/*
 * Every request to the daemon goes through here: GET of a path and query, or POST if there is a
 * body. False if no whole reply came. The caller frees the reply either way.
 */
bool control_exchange(const char *target, const struct slice *body, struct control_reply *reply,
		      struct problem *problem);
void control_reply_free(struct control_reply *reply);

/* Why a reply is not what was asked for. Returns an exit status. */
int control_explain(struct control_reply *reply, struct problem *problem);

/* Appends NAME=VALUE to a query string. */
void control_put_parameter(struct buf *query, const char *name, const char *value);

/*
 * GET /v1/ROUTE, or POST if there is a body. Returns an exit status; with EXIT_DONE, the caller
 * frees the answer. `summary`, which may be NULL, gets what comes with a file.
 */
int control_ask(const char *route, struct buf *query, const struct slice *body, struct buf *answer,
		json_t **summary, struct problem *problem);
int control_ask_json(const char *route, struct buf *query, const struct slice *body,
		     json_t **answer, struct problem *problem);
