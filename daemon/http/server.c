#include "daemon/http/server.h"

#include <errno.h>
#include <event2/http.h>
#include <stdlib.h>

#include "daemon/core/counters.h"
#include "daemon/core/listener.h"
#include "daemon/core/timer.h"
#include "daemon/http/workers.h"

#define MAX_HEADER_BYTES (64 * KIBIBYTE)
#define MAX_BODY_BYTES (8 * MEBIBYTE)
/* Longer than any answer takes: libevent keeps the clock running meanwhile. */
#define TIMEOUT_SECONDS 300

struct http_server {
	struct evhttp *http;
	struct event *finished;
	struct workers *workers;
};

static void free_exchange(struct exchange *exchange)
{
	if (exchange->body)
		evbuffer_free(exchange->body);
	if (exchange->reply)
		evbuffer_free(exchange->reply);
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
	exchange->method = method == EVHTTP_REQ_GET    ? "GET"
			   : method == EVHTTP_REQ_POST ? "POST"
						       : "other";
	exchange->path = strdup(path ? path : "");
	exchange->query = strdup(query ? query : "");
	exchange->body = evbuffer_new();
	exchange->reply = evbuffer_new();
	if (exchange->path && exchange->query && exchange->body && exchange->reply &&
	    evbuffer_add_buffer(exchange->body, evhttp_request_get_input_buffer(request)) == 0)
		return exchange;
	free_exchange(exchange);
	return NULL;
}

/* If the client has gone meanwhile, libevent has kept the request for this call to free. */
void exchange_send(struct exchange *exchange)
{
	struct evkeyvalq *headers = evhttp_request_get_output_headers(exchange->http);

	evhttp_add_header(headers, "Content-Type", exchange->content_type);
	evhttp_add_header(headers, "X-Content-Type-Options", "nosniff");
	if (exchange->summary)
		evhttp_add_header(headers, SUMMARY_HEADER, exchange->summary);
	if (exchange->allowed)
		evhttp_add_header(headers, "Allow", exchange->allowed);
	evhttp_send_reply(exchange->http, exchange->status, NULL, exchange->reply);
	free_exchange(exchange);
}

void http_answer(struct http_server *server, struct exchange *exchange)
{
	static const struct problem busy = {"64 requests are waiting already", "ask again shortly"};

	if (workers_give(server->workers, exchange))
		return;
	counters.requests_refused++;
	exchange_fail(exchange, -EBUSY, &busy);
	exchange_send(exchange);
}

static void on_request(struct evhttp_request *request, void *server)
{
	struct exchange *exchange = exchange_new(request);

	counters.requests++;
	if (exchange)
		http_answer(server, exchange);
	else
		evhttp_send_error(request, HTTP_INTERNAL, "out of memory");
}

static void on_finished(evutil_socket_t fd UNUSED, short events UNUSED, void *argument)
{
	struct http_server *server = argument;
	struct exchange *exchange;

	while ((exchange = workers_take(server->workers)))
		exchange_send(exchange);
}

static bool listen_on(struct http_server *server, struct event_base *base, int fd)
{
	struct evconnlistener *listener =
		evconnlistener_new(base, NULL, NULL, LEV_OPT_CLOSE_ON_EXEC, 0, fd);

	if (!listener)
		return false;
	if (!evhttp_bind_listener(server->http, listener)) {
		evconnlistener_free(listener);
		return false;
	}
	evconnlistener_set_error_cb(listener, listener_pause);
	evhttp_set_max_headers_size(server->http, MAX_HEADER_BYTES);
	evhttp_set_max_body_size(server->http, MAX_BODY_BYTES);
	evhttp_set_timeout(server->http, TIMEOUT_SECONDS);
	evhttp_set_gencb(server->http, on_request, server);
	return true;
}

int http_start(const struct daemon *daemon, int listening_fd, struct http_server **out,
	       struct problem *problem)
{
	struct http_server *server = calloc(1, sizeof *server);
	int rc = problem_set(problem, -ENOMEM, "out of memory");

	if (!server)
		return rc;
	server->http = evhttp_new(daemon->base);
	server->finished = evtimer_new(daemon->base, on_finished, server);
	if (!server->http || !server->finished || !listen_on(server, daemon->base, listening_fd) ||
	    (rc = workers_start(daemon, server->finished, &server->workers, problem)) < 0) {
		http_stop(server);
		return rc;
	}
	*out = server;
	return 0;
}

void http_stop(struct http_server *server)
{
	if (server->workers) {
		workers_stop(server->workers);
		on_finished(-1, 0, server);
		workers_free(server->workers);
	}
	if (server->http)
		evhttp_free(server->http);
	event_free_if_any(server->finished);
	free(server);
}
