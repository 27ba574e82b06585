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

void http_answer(struct http_server *server, struct exchange *exchange)
{
	static const struct problem busy = {"64 requests are waiting already", "ask again shortly"};

	evhttp_connection_set_timeout(evhttp_request_get_connection(exchange->http),
				      TIMEOUT_SECONDS);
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
	exchange_stop_downloads();
	if (server->http)
		evhttp_free(server->http);
	event_free_if_any(server->finished);
	free(server);
}
