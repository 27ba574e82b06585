#include "daemon/http/server.h"

#include <errno.h>
#include <event2/http.h>
#include <malloc.h>
#include <stdlib.h>

#include "daemon/clickhouse/source.h"
#include "daemon/core/counters.h"
#include "daemon/core/listener.h"
#include "daemon/core/timer.h"
#include "daemon/http/exchange.h"
#include "daemon/query/engine/query_memory.h"
#include "proto/base/clock.h"

#define MAX_HEADER_BYTES (64 * KIBIBYTE)
#define MAX_BODY_BYTES (8 * MEBIBYTE)
/* libevent keeps the clock running while an answer is made. Maintenance can take days. */
#define TIMEOUT_SECONDS 300
#define MAINTENANCE_TIMEOUT_SECONDS (7 * 24 * 3600)
#define THREAD_COUNT 4
#define MAX_WAITING 64
#define MAX_POSTPONED 256
/* A request that took this long may have left much free memory behind. */
#define TRIM_AFTER_MS 100

struct http_server {
	const struct daemon *daemon;
	struct evhttp *http;
	struct worker worker;
	size_t reader_count, postponed_count;
	TAILQ_HEAD(, exchange) postponed;
	/* Each thread has a read-only connection of its own. */
	struct answerer {
		struct http_server *server;
		struct reader reader;
	} answerers[THREAD_COUNT];
};

static const struct problem stopping = {"the daemon is stopping", "ask again once it is back"};

static void *answer_requests(void *argument)
{
	struct answerer *answerer = argument;
	struct worker *worker = &answerer->server->worker;
	struct exchange *exchange;

	while ((exchange = worker_take(worker, NO_DEADLINE))) {
		int64_t start_ms = monotonic_ms();

		if (worker->stopping)
			exchange_fail(exchange, -EBUSY, &stopping);
		else
			exchange_answer(exchange, answerer->server->daemon, &answerer->reader);
		if (monotonic_ms() - start_ms > TRIM_AFTER_MS)
			malloc_trim(0);
		worker_finish(worker, &exchange->work);
	}
	return NULL;
}

static int add_thread(struct http_server *server, struct problem *problem)
{
	struct answerer *answerer = &server->answerers[server->reader_count];
	const struct daemon *daemon = server->daemon;
	const _Atomic bool *cancelled = &server->worker.stopping;
	int rc =
		daemon->file
			? reader_open_file(&answerer->reader, daemon->file, cancelled, problem)
			: reader_open(&answerer->reader, daemon->database_path, cancelled, problem);

	if (rc < 0)
		return rc;
	answerer->server = server;
	server->reader_count++;
	if (daemon->base_file)
		rc = reader_add_base_file(&answerer->reader, daemon->base_file, problem);
	else if (daemon->config->clickhouse)
		rc = cluster_attach(&answerer->reader, daemon->config, problem);
	return rc < 0 ? rc : worker_start(&server->worker, answer_requests, answerer, problem);
}

void http_answer(struct http_server *server, struct exchange *exchange)
{
	static const struct problem busy = {"64 requests are waiting already", "ask again shortly"};

	evhttp_connection_set_timeout(evhttp_request_get_connection(exchange->http),
				      strcmp(exchange->method, "POST") == 0
					      ? MAINTENANCE_TIMEOUT_SECONDS
					      : TIMEOUT_SECONDS);
	exchange->server = server;
	exchange->work.weight = 1;
	if (worker_give(&server->worker, &exchange->work, MAX_WAITING))
		return;
	counters.requests_refused++;
	exchange_fail(exchange, -EBUSY, &busy);
	exchange_send(exchange);
}

static void resume(evutil_socket_t fd UNUSED, short events UNUSED, void *argument)
{
	struct exchange *exchange = argument;
	struct http_server *server = exchange->server;

	TAILQ_REMOVE(&server->postponed, exchange, link);
	server->postponed_count--;
	query_memory_hold(-(int64_t)exchange->kept.size);
	event_free(exchange->watch);
	exchange->watch = NULL;
	exchange->again_after_ms = 0;
	if (!server->worker.stopping && evhttp_request_get_connection(exchange->http)) {
		http_answer(server, exchange);
		return;
	}
	exchange_fail(exchange, -EBUSY, &stopping);
	exchange_send(exchange);
}

static void send_or_postpone(void *argument)
{
	static const struct problem crowded = {"256 requests are waiting for their seconds to pass",
					       "ask again shortly, or leave seconds out"};
	struct exchange *exchange = argument;
	struct http_server *server = exchange->server;

	if (!exchange->again_after_ms) {
		exchange_send(exchange);
	} else if (server->postponed_count < MAX_POSTPONED &&
		   (exchange->watch = evtimer_new(server->daemon->base, resume, exchange))) {
		TAILQ_INSERT_TAIL(&server->postponed, exchange, link);
		server->postponed_count++;
		query_memory_hold((int64_t)exchange->kept.size);
		timer_set(exchange->watch, exchange->again_after_ms);
	} else {
		counters.requests_refused++;
		exchange_fail(exchange, -EBUSY, &crowded);
		exchange_send(exchange);
	}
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
	server->daemon = daemon;
	TAILQ_INIT(&server->postponed);
	worker_init(&server->worker, "query");
	if ((server->http = evhttp_new(daemon->base)) &&
	    listen_on(server, daemon->base, listening_fd))
		rc = worker_deliver_to(&server->worker, daemon->base, send_or_postpone, problem);
	while (rc == 0 && server->reader_count < THREAD_COUNT)
		rc = add_thread(server, problem);
	if (rc < 0) {
		http_stop(server);
		return rc;
	}
	*out = server;
	return 0;
}

void http_stop(struct http_server *server)
{
	worker_stop(&server->worker);
	while (!TAILQ_EMPTY(&server->postponed))
		resume(-1, 0, TAILQ_FIRST(&server->postponed));
	while (server->reader_count)
		reader_close(&server->answerers[--server->reader_count].reader);
	exchange_stop_downloads();
	if (server->http)
		evhttp_free(server->http);
	free(server);
}
