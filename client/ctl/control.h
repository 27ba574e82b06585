/* HTTP requests on the control socket. */
#pragma once

#include "client/ctl/command.h"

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
