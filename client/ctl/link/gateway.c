#include "client/ctl/link/gateway.h"

#include <assert.h>
#include <errno.h>
#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/thread.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>

#include "client/ctl/link/control.h"
#include "proto/base/text.h"
#include "proto/request/request.h"

#define TOKEN_BYTES 16
#define TOKEN_DIGITS ((size_t)2 * TOKEN_BYTES)
#define MAX_RELAYS 32
#define MAX_HEADER_BYTES (64 * KIBIBYTE)
#define TIMEOUT_SECONDS 300
#define HTTP_FORBIDDEN 403
#define HTTP_BAD_GATEWAY 502
/* The charts set styles from script; nothing else may come from anywhere but here. */
#define POLICY                                                                      \
	"default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; " \
	"img-src data:; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
#define ERROR_PAGE                                                                                                  \
	"<!doctype html><html lang=\"en\"><meta charset=\"utf-8\"><title>memprofd</title>"                          \
	"<style>:root{color-scheme:light dark;font:15px system-ui;text-align:center}"                               \
	"main{margin:20vh 2em}h1{font-size:19px}h1::first-letter,p::first-letter{text-transform:uppercase}</style>" \
	"<main><h1>%s</h1><p>%s</p></main></html>"

static const int stop_signals[] = {SIGINT, SIGTERM, SIGHUP};

struct gateway {
	struct event_base *base;
	struct evhttp *http;
	struct event *signals[COUNT_OF(stop_signals)];
	char token[TOKEN_DIGITS + 1], url[80];
	struct own_route own_route;
	size_t relay_count;
	bool stopping;
};

/* One request on its way to the daemon. It has a thread, so that a slow one holds up no other. */
struct relay {
	struct gateway *gateway;
	struct evhttp_request *request;
	struct event *finished;
	pthread_t thread;
	char *target;
	struct remote_reply reply;
	FILE *large; /* holds the start of a large body, or NULL */
	struct problem problem;
	bool answered, is_own;
};

static void reply(struct evhttp_request *request, int status, const char *type, const void *body,
		  size_t size)
{
	struct evkeyvalq *headers = evhttp_request_get_output_headers(request);

	evhttp_add_header(headers, "Content-Type", type);
	evhttp_add_header(headers, "Content-Security-Policy", POLICY);
	evhttp_add_header(headers, "Cross-Origin-Resource-Policy", "same-origin");
	evhttp_add_header(headers, "X-Content-Type-Options", "nosniff");
	evhttp_add_header(headers, "Referrer-Policy", "no-referrer");
	evhttp_add_header(headers, "Cache-Control", "no-store");
	if (size)
		evbuffer_add(evhttp_request_get_output_buffer(request), body, size);
	evhttp_send_reply(request, status, NULL, NULL);
}

/* A person has opened the address, rather than the page's script. */
static bool wants_html(struct evhttp_request *request)
{
	const char *accepted =
		evhttp_find_header(evhttp_request_get_input_headers(request), "Accept");

	return accepted && strstr(accepted, "text/html");
}

static void refuse_in_html(struct evhttp_request *request, int status, const char *cause,
			   const char *hint)
{
	char *title = evhttp_htmlescape(cause), *advice = evhttp_htmlescape(hint);

	if (title && advice)
		evbuffer_add_printf(evhttp_request_get_output_buffer(request), ERROR_PAGE, title,
				    advice);
	reply(request, status, "text/html; charset=utf-8", NULL, 0);
	free(title);
	free(advice);
}

static void refuse(struct evhttp_request *request, int status, const char *cause, const char *hint)
{
	json_t *error;
	char *text;

	if (wants_html(request)) {
		refuse_in_html(request, status, cause, hint);
		return;
	}
	error = json_pack("{ss ss}", "error", cause, "hint", hint);
	text = json_dumps(error, 0);
	reply(request, status, "application/json", text, text ? strlen(text) : 0);
	free(text);
	json_decref(error);
}

static bool keep_in_file(void *argument, struct slice piece, struct problem *problem)
{
	struct relay *relay = argument;

	if ((relay->large || (relay->large = tmpfile())) &&
	    fwrite(piece.data, 1, piece.size, relay->large) == piece.size &&
	    fflush(relay->large) == 0)
		return true;
	problem_describe(problem, "cannot keep a large answer in " P_tmpdir ": %s",
			 strerror(errno));
	problem_hint(problem, "free some space there, or use 'memprofctl export'");
	return false;
}

static bool answer_own(struct relay *relay, const char *query)
{
	const struct own_route *route = &relay->gateway->own_route;
	json_t *answer = route->answer(query, route->argument, &relay->problem);
	char *text = json_dumps(answer, JSON_COMPACT);

	relay->reply.status = HTTP_OK;
	buf_put_text(&relay->reply.head, "\r\nContent-Type: application/json\r\n");
	buf_put_text(&relay->reply.body, text ? text : "");
	free(text);
	json_decref(answer);
	return relay->reply.body.size;
}

static bool is_file_of_page(const char *target)
{
	return strcspn(target, "?") == 1 || strncmp(target, "/web/", strlen("/web/")) == 0;
}

static void *ask_daemon(void *argument)
{
	struct relay *relay = argument;
	const char *own_path = relay->gateway->own_route.path;
	size_t size = strlen(own_path);

	relay->is_own = strncmp(relay->target, own_path, size) == 0 && relay->target[size] == '?';
	if (relay->is_own)
		relay->answered = answer_own(relay, relay->target + size + 1);
	else if (is_file_of_page(relay->target))
		relay->answered =
			control_get_promptly(relay->target, &relay->reply, &relay->problem);
	else
		relay->answered = control_exchange(relay->target, NULL,
						   &(struct remote_sink){keep_in_file, relay},
						   &relay->reply, &relay->problem);
	event_active(relay->finished, 0, 0);
	return NULL;
}

static void free_relay(struct relay *relay)
{
	if (relay->finished)
		event_free(relay->finished);
	remote_reply_free(&relay->reply);
	if (relay->large)
		fclose(relay->large);
	free(relay->target);
	free(relay);
}

/* libevent sends a file with sendfile, so it takes no memory. */
static bool attach_file(struct relay *relay)
{
	struct evbuffer *out = evhttp_request_get_output_buffer(relay->request);
	int fd = fcntl(fileno(relay->large), F_DUPFD_CLOEXEC, 0);

	problem_describe(&relay->problem, "out of memory or file descriptors");
	evbuffer_set_flags(out, EVBUFFER_FLAG_DRAINS_TO_FD);
	return fd >= 0 && evbuffer_add_file(out, fd, 0, ftello(relay->large)) == 0;
}

/* Empty if the reply has no such header. The caller frees it. */
static char *header_of(struct relay *relay, const char *name)
{
	struct slice header = remote_header(&relay->reply, name);

	return strndup(header.size ? (const char *)header.data : "", header.size);
}

static void pass_on(struct relay *relay)
{
	char *type = header_of(relay, "Content-Type"), *summary = header_of(relay, SUMMARY_HEADER);

	if (summary && summary[0])
		evhttp_add_header(evhttp_request_get_output_headers(relay->request), SUMMARY_HEADER,
				  summary);
	reply(relay->request, relay->reply.status, type ? type : "", relay->reply.body.data,
	      relay->reply.body.size);
	free(type);
	free(summary);
}

static void on_finished(evutil_socket_t fd UNUSED, short events UNUSED, void *argument)
{
	struct relay *relay = argument;
	struct gateway *gateway = relay->gateway;

	pthread_join(relay->thread, NULL);
	if (relay->answered && relay->reply.status != HTTP_OK && wants_html(relay->request)) {
		control_explain(&relay->reply, &relay->problem);
		refuse(relay->request, relay->reply.status, relay->problem.cause,
		       relay->problem.hint);
	} else if (relay->answered && (!relay->large || attach_file(relay))) {
		pass_on(relay);
	} else {
		refuse(relay->request, relay->is_own ? HTTP_NOTFOUND : HTTP_BAD_GATEWAY,
		       relay->problem.cause, relay->problem.hint);
	}
	free_relay(relay);
	assert(gateway->relay_count > 0);
	if (!--gateway->relay_count && gateway->stopping)
		event_base_loopbreak(gateway->base);
}

static bool start_relay(struct gateway *gateway, struct evhttp_request *request, const char *target)
{
	struct relay *relay;

	if (gateway->stopping || gateway->relay_count == MAX_RELAYS ||
	    !(relay = calloc(1, sizeof *relay)))
		return false;
	*relay = (struct relay){gateway, request, evtimer_new(gateway->base, on_finished, relay),
				.target = strdup(target)};
	if (!relay->finished || !relay->target ||
	    pthread_create(&relay->thread, NULL, ask_daemon, relay) != 0) {
		free_relay(relay);
		return false;
	}
	gateway->relay_count++;
	return true;
}

/* Returns the path after the token, or NULL. The comparison takes constant time. */
static const char *target_in(const struct gateway *gateway, const char *uri)
{
	volatile int differs = 0;

	if (uri[0] != '/' || strlen(uri) <= TOKEN_DIGITS)
		return NULL;
	for (size_t i = 0; i < TOKEN_DIGITS; i++)
		differs |= uri[1 + i] ^ gateway->token[i];
	return differs || uri[1 + TOKEN_DIGITS] != '/' ? NULL : uri + 1 + TOKEN_DIGITS;
}

/* Guards against DNS rebinding, in which a web site points its own name at 127.0.0.1. */
static bool is_for_loopback(struct evhttp_request *request)
{
	const char *host = evhttp_request_get_host(request);

	return host && (strcmp(host, "127.0.0.1") == 0 || strcmp(host, "localhost") == 0 ||
			strcmp(host, "[::1]") == 0);
}

static void on_request(struct evhttp_request *request, void *gateway)
{
	const char *target = target_in(gateway, evhttp_request_get_uri(request));

	if (!target || !is_for_loopback(request))
		refuse(request, HTTP_FORBIDDEN, "this is not the page's address",
		       "open the whole address that 'memprofctl web' printed");
	else if (!start_relay(gateway, request, target))
		refuse(request, HTTP_SERVUNAVAIL, "too many requests are waiting",
		       "ask again shortly");
}

/* The first signal waits for requests in progress. A second one ends the process at once. */
static void on_signal(evutil_socket_t number, short events UNUSED, void *argument)
{
	struct gateway *gateway = argument;

	if (gateway->stopping) {
		signal(number, SIG_DFL);
		raise(number);
	}
	gateway->stopping = true;
	if (!gateway->relay_count)
		event_base_loopbreak(gateway->base);
}

static bool prepare(struct gateway *gateway)
{
	uint8_t token[TOKEN_BYTES];

	signal(SIGPIPE, SIG_IGN);
	if (getrandom(token, sizeof token, 0) != sizeof token || evthread_use_pthreads() < 0 ||
	    !(gateway->base = event_base_new()) || !(gateway->http = evhttp_new(gateway->base)))
		return false;
	text_hex(gateway->token, token, sizeof token);
	for (size_t i = 0; i < COUNT_OF(stop_signals); i++) {
		gateway->signals[i] =
			evsignal_new(gateway->base, stop_signals[i], on_signal, gateway);
		if (!gateway->signals[i] || event_add(gateway->signals[i], NULL) < 0)
			return false;
	}
	evhttp_set_allowed_methods(gateway->http, EVHTTP_REQ_GET);
	evhttp_set_max_headers_size(gateway->http, MAX_HEADER_BYTES);
	evhttp_set_max_body_size(gateway->http, 0);
	evhttp_set_timeout(gateway->http, TIMEOUT_SECONDS);
	evhttp_set_gencb(gateway->http, on_request, gateway);
	return true;
}

int gateway_open(uint16_t port, struct own_route own_route, struct gateway **out,
		 struct problem *problem)
{
	struct gateway *gateway = calloc(1, sizeof *gateway);
	struct sockaddr_in address = {0};
	socklen_t size = sizeof address;
	struct evhttp_bound_socket *bound;

	if (!gateway)
		return problem_set(problem, -ENOMEM, "out of memory");
	gateway->own_route = own_route;
	if (!prepare(gateway) ||
	    !(bound = evhttp_bind_socket_with_handle(gateway->http, "127.0.0.1", port)) ||
	    getsockname(evhttp_bound_socket_get_fd(bound), (struct sockaddr *)&address, &size) <
		    0) {
		problem_describe(problem, "cannot listen on 127.0.0.1:%u: %s", port,
				 strerror(errno));
		problem_hint(problem, "give another --port, or leave it out for any free one");
		gateway_close(gateway);
		return -EIO;
	}
	snprintf(gateway->url, sizeof gateway->url, "http://127.0.0.1:%u/%s/",
		 ntohs(address.sin_port), gateway->token);
	*out = gateway;
	return 0;
}

const char *gateway_url(const struct gateway *gateway)
{
	return gateway->url;
}

void gateway_serve(struct gateway *gateway)
{
	event_base_dispatch(gateway->base);
}

void gateway_close(struct gateway *gateway)
{
	for (size_t i = 0; i < COUNT_OF(stop_signals); i++)
		if (gateway->signals[i])
			event_free(gateway->signals[i]);
	if (gateway->http)
		evhttp_free(gateway->http);
	if (gateway->base)
		event_base_free(gateway->base);
	free(gateway);
}
