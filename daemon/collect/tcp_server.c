#include "daemon/collect/tcp_server.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>

#include "daemon/collect/collector.h"
#include "daemon/core/counters.h"
#include "daemon/core/listener.h"
#include "daemon/core/log.h"
#include "daemon/core/supervisor.h"
#include "daemon/core/timer.h"
#include "daemon/http/peers.h"
#include "proto/fleet/batch.h"
#include "proto/transport/address.h"

#define RETRY_MS SECOND_MS

struct tcp_server {
	struct daemon *daemon;
	struct http_server *reports;
	struct access access;
	struct evhttp *http;
	struct peers peers;
	struct collector *collector;
	struct event *retry; /* until the address can be bound */
};

static bool is_fleet_path(const char *path)
{
	return strcmp(path, FLEET_BATCH_PATH) == 0 || strcmp(path, FLEET_DEFINITIONS_PATH) == 0;
}

/* Returns 0 if the request may go on. */
static int judge(const struct access *access, const struct exchange *exchange, enum right right,
		 struct problem *problem)
{
	bool sends = strcmp(exchange->method, "POST") == 0 && is_fleet_path(exchange->path);
	const char *kind = sends ? "write" : "read";

	if (!sends && strcmp(exchange->method, "GET") != 0) {
		problem_describe(problem, "requests that change data are not accepted over TCP");
		problem_hint(problem, "run memprofctl on that machine, without --server");
		return -EACCES;
	}
	if (!(sends ? &access->write_tokens : &access->read_tokens)->count) {
		problem_describe(problem,
				 "this daemon has no %s token, so that kind of access is off",
				 kind);
		problem_hint(problem, "start it with --%s-token-file", kind);
		return -EACCES;
	}
	if (right == (sends ? RIGHT_WRITE : RIGHT_READ))
		return 0;
	problem_describe(problem,
			 right == RIGHT_NONE ? "the token is missing or wrong"
					     : "this needs the %s token, not the other",
			 kind);
	problem_hint(problem, "give the %s token in %s", kind,
		     sends ? "--upstream-token-file"
			   : "--token-file, or as 'Authorization: Bearer'");
	return right == RIGHT_NONE ? -ENOKEY : -EACCES;
}

static void refuse(struct exchange *exchange, int error, const struct problem *problem)
{
	struct evkeyvalq *headers = evhttp_request_get_output_headers(exchange->http);
	char *address;
	uint16_t port;

	evhttp_connection_get_peer(evhttp_request_get_connection(exchange->http), &address, &port);
	counters.requests_unauthorized++;
	log_limited("refusing a request from %s: %s", address, problem->cause);
	evhttp_add_header(headers, "WWW-Authenticate", "Bearer");
	evhttp_add_header(headers, "Connection", "close");
	exchange_fail(exchange, error, problem);
	exchange_send(exchange);
}

static void on_request(struct evhttp_request *request, void *argument)
{
	struct tcp_server *server = argument;
	enum right right = access_right(
		&server->access,
		evhttp_find_header(evhttp_request_get_input_headers(request), "Authorization"));
	struct exchange *exchange =
		peers_note_request(&server->peers, request, right) ? exchange_new(request) : NULL;
	struct problem problem;
	int rc;

	counters.requests++;
	if (!exchange)
		evhttp_send_error(request, HTTP_INTERNAL, "out of memory");
	else if ((rc = judge(&server->access, exchange, right, &problem)) < 0)
		refuse(exchange, rc, &problem);
	else if (right == RIGHT_WRITE)
		collector_take(server->collector, exchange);
	else
		http_answer(server->reports, exchange);
}

static int listen_on(struct tcp_server *server, struct problem *problem)
{
	const char *text = server->daemon->config->listen;
	struct evconnlistener *listener;
	struct address address;

	address_parse(text, &address);
	listener = evconnlistener_new_bind(server->daemon->base, NULL, NULL,
					   LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_CLOSE_ON_FREE |
						   LEV_OPT_REUSEABLE,
					   LISTENER_BACKLOG, &address.any, (int)address.size);
	server->daemon->listen_error = listener ? 0 : errno;
	if (!listener) {
		problem_describe(problem, "cannot listen on %s: %s", text, strerror(errno));
		problem_hint(problem, "give an address of this machine, and a free port");
		return -EADDRNOTAVAIL;
	}
	if (!evhttp_bind_listener(server->http, listener)) {
		evconnlistener_free(listener);
		return problem_set(problem, -ENOMEM, "out of memory");
	}
	evconnlistener_set_error_cb(listener, listener_pause);
	setsockopt(evconnlistener_get_fd(listener), IPPROTO_TCP, TCP_NODELAY, &(int){1},
		   sizeof(int));
	getsockname(evconnlistener_get_fd(listener), &address.any, &address.size);
	log_line("listening on %s://%.*s:%d; sending is %s, reading is %s",
		 server->access.tls ? "https" : "http", (int)(strrchr(text, ':') - text), text,
		 ntohs(address.v4.sin_port), server->access.write_tokens.count ? "on" : "off",
		 server->access.read_tokens.count ? "on" : "off");
	return 0;
}

static void on_retry(evutil_socket_t fd UNUSED, short events UNUSED, void *argument)
{
	struct tcp_server *server = argument;
	struct problem problem;

	if (listen_on(server, &problem) < 0)
		timer_set(server->retry, RETRY_MS);
	else
		supervisor_notify("STATUS=");
}

/*
 * At boot the address may not exist yet. A service then takes this machine's profiles meanwhile,
 * and keeps trying. Whoever started the daemon by hand gets the error at once.
 */
static int listen_or_retry(struct tcp_server *server, struct problem *problem)
{
	int rc = listen_on(server, problem);
	char status[sizeof problem->cause + 16];

	if (rc != -EADDRNOTAVAIL || !supervisor_is_present() ||
	    !(server->retry = evtimer_new(server->daemon->base, on_retry, server)))
		return rc;
	log_line("%s; trying again every second", problem->cause);
	snprintf(status, sizeof status, "STATUS=%s", problem->cause);
	supervisor_notify(status);
	timer_set(server->retry, RETRY_MS);
	return 0;
}

int tcp_server_start(struct daemon *daemon, struct http_server *reports, struct tcp_server **out,
		     struct problem *problem)
{
	struct tcp_server *server = calloc(1, sizeof *server);
	int rc;

	if (!server)
		return problem_set(problem, -ENOMEM, "out of memory");
	server->daemon = daemon;
	server->reports = reports;
	if ((rc = access_read(&server->access, daemon->config, problem)) == 0 &&
	    (!(server->http = evhttp_new(daemon->base)) ||
	     !peers_start(&server->peers, daemon->base, server->http, &server->access)))
		rc = problem_set(problem, -ENOMEM, "out of memory");
	if (rc < 0 || (rc = collector_start(daemon, &server->collector, problem)) < 0 ||
	    (rc = listen_or_retry(server, problem)) < 0) {
		tcp_server_stop(server);
		return rc;
	}
	evhttp_set_gencb(server->http, on_request, server);
	*out = server;
	return 0;
}

void tcp_server_reload(struct tcp_server *server)
{
	struct problem problem;
	struct access fresh;

	if (access_read(&fresh, server->daemon->config, &problem) < 0) {
		log_line("keeping the earlier tokens and certificate: %s", problem.cause);
		return;
	}
	access_free(&server->access);
	server->access = fresh;
	log_line("read the tokens and the certificate again");
}

void tcp_server_stop(struct tcp_server *server)
{
	event_free_if_any(server->retry);
	if (server->collector)
		collector_stop(server->collector);
	if (server->http)
		evhttp_free(server->http);
	peers_stop(&server->peers);
	access_free(&server->access);
	free(server);
}
