#include "client/ctl/link/control.h"

#include <inttypes.h>
#include <stdlib.h>

#include "client/ctl/link/sockets.h"
#include "proto/request/request.h"
#include "proto/transport/secret.h"

#define PIECE_BYTES ((size_t)4 << 20)
#define PROMPT_MS (10 * SECOND_MS)
#define UNRESERVED "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-._~"

void control_put_parameter(struct buf *query, const char *name, const char *value)
{
	buf_printf(query, "%s%s=", query->size ? "&" : "", name);
	for (; *value; value++)
		buf_printf(query, strchr(UNRESERVED, *value) ? "%c" : "%%%02X", (uint8_t)*value);
}

static int connect_to_daemon(int64_t timeout_ms, struct problem *problem)
{
	return socket_connect(CONTROL_SOCKET, timeout_ms, problem);
}

static struct secrets token;
static struct remote chosen = {.token = token.text,
			       .timeout_ms = 5 * MINUTE_MS,
			       .max_reply_bytes = GIBIBYTE,
			       .connect = connect_to_daemon};

int control_use_server(const char *url, const char *token_file, const char *ca_file,
		       struct problem *problem)
{
	chosen.url = url;
	chosen.ca_file = ca_file;
	return secrets_read(&token, token_file, problem) < 0 ? EXIT_FAILED : EXIT_DONE;
}

void control_set_timeout(int64_t timeout_ms)
{
	chosen.timeout_ms = timeout_ms;
}

static bool ask_once(struct remote *remote, const char *target, const struct slice *body,
		     struct remote_reply *reply, struct problem *problem)
{
	int rc = remote_ask(remote, target, body, reply, problem);

	remote_close(remote);
	return rc == 0;
}

bool control_exchange(const char *target, const struct slice *body, const struct remote_sink *sink,
		      struct remote_reply *reply, struct problem *problem)
{
	struct remote remote = chosen;

	remote.sink = sink;
	return ask_once(&remote, target, body, reply, problem);
}

bool control_get_promptly(const char *target, struct remote_reply *reply, struct problem *problem)
{
	struct remote remote = chosen;

	remote.timeout_ms = PROMPT_MS;
	return ask_once(&remote, target, NULL, reply, problem);
}

int control_explain(struct remote_reply *reply, struct problem *problem)
{
	json_t *error = json_loads(buf_text(&reply->body), 0, NULL);
	const char *cause = json_string_value(json_object_get(error, "error"));
	const char *hint = json_string_value(json_object_get(error, "hint"));

	if (cause) {
		problem_describe(problem, "%s", cause);
		problem_hint(problem, "%s", hint ? hint : "");
	} else {
		problem_describe(problem, "the daemon refused the request (HTTP %d)",
				 reply->status);
		problem_hint(problem, "see its log");
	}
	json_decref(error);
	return reply->status == 400 ? EXIT_USAGE : EXIT_FAILED;
}

int control_download(const char *route, struct buf *query, const struct slice *body,
		     const struct remote_sink *sink, json_t **summary, struct problem *problem)
{
	struct remote_reply reply = {0};
	struct buf target = {0};
	int status = EXIT_FAILED;

	buf_printf(&target, "/v1/%s?%s", route, query->size ? buf_text(query) : "");
	if (target.failed || query->failed)
		problem_describe(problem, "out of memory");
	else if (control_exchange(buf_text(&target), body, sink, &reply, problem))
		status = reply.status == 200 ? EXIT_DONE : control_explain(&reply, problem);
	if (status == EXIT_DONE &&
	    !sink->take(sink->argument, (struct slice){reply.body.data, reply.body.size}, problem))
		status = EXIT_FAILED;
	if (status == EXIT_DONE && summary) {
		struct slice header = remote_header(&reply, SUMMARY_HEADER);

		*summary = json_loadb((const char *)header.data, header.size, 0, NULL);
	}
	remote_reply_free(&reply);
	buf_free(&target);
	return status;
}

static bool keep(void *answer, struct slice piece, struct problem *problem)
{
	return buf_push(answer, piece.data, piece.size) ||
	       problem_set(problem, false, "out of memory");
}

int control_ask(const char *route, struct buf *query, const struct slice *body, struct buf *answer,
		json_t **summary, struct problem *problem)
{
	int status;

	*answer = (struct buf){0};
	status = control_download(route, query, body, &(struct remote_sink){keep, answer}, summary,
				  problem);
	if (status != EXIT_DONE)
		buf_free(answer);
	return status;
}

int control_ask_json(const char *route, struct buf *query, const struct slice *body,
		     json_t **answer, struct problem *problem)
{
	struct buf text;
	int status = control_ask(route, query, body, &text, NULL, problem);

	if (status != EXIT_DONE)
		return status;
	*answer = json_loadb((const char *)text.data, text.size, 0, NULL);
	buf_free(&text);
	return *answer ? EXIT_DONE
		       : problem_set(problem, EXIT_FAILED, "the daemon's answer is not JSON");
}

int control_upload(const char *route, struct buf *query, struct slice file, json_t **answer,
		   struct problem *problem)
{
	size_t own_size = query->size;
	int status = EXIT_DONE;
	uint64_t id;

	arc4random_buf(&id, sizeof id);
	*answer = NULL;
	for (size_t offset = 0; status == EXIT_DONE && offset < file.size; offset += PIECE_BYTES) {
		struct slice piece = {file.data + offset, MIN(PIECE_BYTES, file.size - offset)};

		json_decref(*answer);
		*answer = NULL;
		buf_truncate(query, own_size);
		buf_printf(query, "&upload=%" PRIx64 "&offset=%zu&size=%zu", id, offset, file.size);
		status = control_ask_json(route, query, &piece, answer, problem);
	}
	return status;
}
