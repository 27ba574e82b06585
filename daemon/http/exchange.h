/* One request and its reply. It is separate from the connection, so a worker thread can own it. */
#pragma once

#include <event2/buffer.h>
#include <event2/http.h>
#include <sys/queue.h>

#include "daemon/core/worker.h"
#include "daemon/query/engine/report.h"

struct exchange {
	struct work work;
	TAILQ_ENTRY(exchange) link;  /* among the downloads, or the postponed */
	struct evhttp_request *http; /* only the event loop's thread may use it */
	const char *method;	     /* GET for HEAD too */
	bool is_head;
	char *path, *query;
	struct evbuffer *body;

	int status;
	const char *content_type;
	const char *allowed; /* the method, for status 405 */
	char *summary;	     /* of a reply that is not JSON */
	/* A large reply goes on in `file`, and ends in `reply_end`. */
	struct evbuffer *reply, *reply_end;
	struct answer_file file;
	struct event *watch; /* while the file is being sent, or the answer is postponed */

	/* An action sets these to be called again later, without keeping a thread waiting. */
	int64_t again_after_ms;
	struct buf kept;
	struct http_server *server;
};

/* exchange.c, on the loop's thread. NULL without memory. Sending frees it. */
struct exchange *exchange_new(struct evhttp_request *request);
void exchange_send(void *exchange);

/* Cuts off the large replies that are under way. Call it before any evhttp is freed. */
void exchange_stop_downloads(void);

/* routes.c: sets the status and the reply. */
void exchange_answer(struct exchange *exchange, const struct daemon *daemon, struct reader *reader);

/* Takes over the answer, which is NULL if memory ran out. */
void exchange_succeed(struct exchange *exchange, json_t *answer);

/* `error` is a negative errno. */
void exchange_fail(struct exchange *exchange, int error, const struct problem *problem);

/* Calls `set` for each decoded parameter of the query string, until one fails. */
int exchange_parameters(const struct exchange *exchange,
			int (*set)(void *argument, const char *name, const char *value,
				   struct problem *problem),
			void *argument, struct problem *problem);
