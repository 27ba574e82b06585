/* Takes a request from libevent, and gives it the reply: at once, or piece by piece from a file. */
#include "daemon/http/exchange.h"

#include <event2/bufferevent.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "daemon/core/log.h"
#include "daemon/core/timer.h"

#define WATCH_EVERY_MS 250

/* The exchanges whose files are being sent. */
static TAILQ_HEAD(, exchange) downloads = TAILQ_HEAD_INITIALIZER(downloads);

static void free_exchange(struct exchange *exchange)
{
	if (exchange->body)
		evbuffer_free(exchange->body);
	if (exchange->reply)
		evbuffer_free(exchange->reply);
	if (exchange->reply_end)
		evbuffer_free(exchange->reply_end);
	answer_file_close(&exchange->file);
	event_free_if_any(exchange->watch);
	buf_free(&exchange->kept);
	free(exchange->summary);
	free(exchange->path);
	free(exchange->query);
	free(exchange);
}

struct exchange *exchange_new(struct evhttp_request *request)
{
	const struct evhttp_uri *uri = evhttp_request_get_evhttp_uri(request);
	const char *path = evhttp_uri_get_path(uri), *query = evhttp_uri_get_query(uri);
	enum evhttp_cmd_type method = evhttp_request_get_command(request);
	struct exchange *exchange = calloc(1, sizeof *exchange);

	if (!exchange)
		return NULL;
	exchange->http = request;
	exchange->is_head = method == EVHTTP_REQ_HEAD;
	exchange->method = method == EVHTTP_REQ_GET || exchange->is_head ? "GET"
			   : method == EVHTTP_REQ_POST			 ? "POST"
									 : "other";
	exchange->path = strdup(path ? path : "");
	exchange->query = strdup(query ? query : "");
	exchange->body = evbuffer_new();
	exchange->reply = evbuffer_new();
	exchange->reply_end = evbuffer_new();
	if (exchange->path && exchange->query && exchange->body && exchange->reply &&
	    exchange->reply_end &&
	    evbuffer_add_buffer(exchange->body, evhttp_request_get_input_buffer(request)) == 0)
		return exchange;
	free_exchange(exchange);
	return NULL;
}

static void end_download(struct exchange *exchange, bool is_whole)
{
	/* Closing the connection tells the client that the rest will not come. */
	if (!is_whole)
		evhttp_add_header(evhttp_request_get_output_headers(exchange->http), "Connection",
				  "close");
	TAILQ_REMOVE(&downloads, exchange, link);
	evhttp_send_reply_end(exchange->http);
	free_exchange(exchange);
}

/* libevent calls this once the piece before has gone out, so only one is ever in memory. */
static void send_piece(struct evhttp_connection *connection, void *argument)
{
	struct exchange *exchange = argument;
	struct buf piece = {0};

	/* libevent times the client's silence even while it downloads. This restarts that clock. */
	bufferevent_enable(evhttp_connection_get_bufferevent(connection), EV_READ);
	if (answer_file_read(&exchange->file, &piece) &&
	    evbuffer_add(exchange->reply, piece.data, piece.size) == 0) {
		evhttp_send_reply_chunk_with_cb(exchange->http, exchange->reply, send_piece,
						exchange);
	} else if (piece.failed || piece.size) {
		log_limited("cannot read back a large answer; its download ends early");
		end_download(exchange, false);
	} else {
		evhttp_send_reply_chunk(exchange->http, exchange->reply_end);
		end_download(exchange, true);
	}
	buf_free(&piece);
}

/* A connection has one callback for its closing, which peers.c needs. So a download polls. */
static void end_if_abandoned(evutil_socket_t fd UNUSED, short events UNUSED, void *argument)
{
	struct exchange *exchange = argument;

	if (!evhttp_request_get_connection(exchange->http))
		end_download(exchange, false);
}

static void add_length(struct exchange *exchange)
{
	int64_t size = exchange->file.size + (int64_t)(evbuffer_get_length(exchange->reply) +
						       evbuffer_get_length(exchange->reply_end));
	char length[24];

	snprintf(length, sizeof length, "%" PRId64, size);
	evhttp_add_header(evhttp_request_get_output_headers(exchange->http), "Content-Length",
			  length);
}

static void start_download(struct exchange *exchange, struct evhttp_connection *connection)
{
	if (!(exchange->watch = event_new(evhttp_connection_get_base(connection), -1, EV_PERSIST,
					  end_if_abandoned, exchange))) {
		evhttp_send_error(exchange->http, HTTP_INTERNAL, "out of memory");
		free_exchange(exchange);
		return;
	}
	timer_set(exchange->watch, WATCH_EVERY_MS);
	TAILQ_INSERT_TAIL(&downloads, exchange, link);
	add_length(exchange);
	evhttp_send_reply_start(exchange->http, exchange->status, NULL);
	send_piece(connection, exchange);
}

void exchange_stop_downloads(void)
{
	while (!TAILQ_EMPTY(&downloads))
		end_download(TAILQ_FIRST(&downloads), false);
}

/* If the client has gone meanwhile, libevent has kept the request for this call to free. */
void exchange_send(void *argument)
{
	struct exchange *exchange = argument;
	struct evkeyvalq *headers = evhttp_request_get_output_headers(exchange->http);
	struct evhttp_connection *connection = evhttp_request_get_connection(exchange->http);

	evhttp_add_header(headers, "Content-Type", exchange->content_type);
	evhttp_add_header(headers, "X-Content-Type-Options", "nosniff");
	if (exchange->summary)
		evhttp_add_header(headers, SUMMARY_HEADER, exchange->summary);
	if (exchange->allowed)
		evhttp_add_header(headers, "Allow",
				  strcmp(exchange->allowed, "GET") == 0 ? "GET, HEAD"
									: exchange->allowed);
	if (exchange->is_head) {
		/* libevent would send the body, but not its length. */
		add_length(exchange);
		evbuffer_drain(exchange->reply, evbuffer_get_length(exchange->reply));
	} else if (exchange->file.size && connection) {
		start_download(exchange, connection);
		return;
	}
	evhttp_send_reply(exchange->http, exchange->status, NULL, exchange->reply);
	free_exchange(exchange);
}
