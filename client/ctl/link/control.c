#include "client/ctl/link/control.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "client/ctl/link/server.h"
#include "client/ctl/link/sockets.h"
#include "client/ctl/print/output.h"

#define TIMEOUT_MS (150 * SECOND_MS)
#define READ_BYTES ((size_t)256 << 10)
#define HEAD_END "\r\n\r\n"
#define UNRESERVED "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-._~"

void control_put_parameter(struct buf *query, const char *name, const char *value)
{
	buf_printf(query, "%s%s=", query->size ? "&" : "", name);
	for (; *value; value++)
		buf_printf(query, strchr(UNRESERVED, *value) ? "%c" : "%%%02X", (uint8_t)*value);
}

static bool send_request(int fd, const char *target, const struct slice *body)
{
	struct buf head = {0};
	bool sent;

	buf_printf(&head, "%s %s HTTP/1.1\r\nHost: memprofd\r\nConnection: close\r\n",
		   body ? "POST" : "GET", target);
	if (body)
		buf_printf(&head, "Content-Length: %zu\r\n", body->size);
	buf_put_text(&head, "\r\n");
	sent = !head.failed && socket_send(fd, (struct slice){head.data, head.size}) &&
	       (!body || socket_send(fd, *body));
	buf_free(&head);
	return sent;
}

static void read_to_end(int fd, struct buf *response)
{
	while (buf_reserve(response, READ_BYTES)) {
		ssize_t size = read(fd, response->data + response->size, READ_BYTES);

		if (size == 0 || (size < 0 && errno != EINTR))
			return;
		response->size += (size_t)MAX(size, 0);
	}
}

/* `line` starts with the end of the line before. NULL if the head lacks it. */
static const char *header_value(const char *head, const char *line)
{
	const char *found = strcasestr(head, line);

	return found ? found + strlen(line) + strspn(found + strlen(line), " ") : NULL;
}

static void read_headers(struct control_reply *reply, const char *head)
{
	const char *type = header_value(head, "\r\nContent-Type:");
	const char *summary = header_value(head, "\r\n" SUMMARY_HEADER ":");

	if (type)
		snprintf(reply->content_type, sizeof reply->content_type, "%.*s",
			 (int)strcspn(type, "\r"), type);
	if (summary)
		reply->summary = json_loads(summary, JSON_DISABLE_EOF_CHECK, NULL);
}

/* Leaves only the body. False if the response is not whole. */
static bool strip_head(struct control_reply *reply)
{
	char *head = (char *)buf_text(&reply->body), *end = strstr(head, HEAD_END);
	const char *code = strchr(head, ' '), *length;
	size_t head_size;

	if (!end || !code)
		return false;
	*end = '\0';
	head_size = (size_t)(end - head) + strlen(HEAD_END);
	length = header_value(head, "\r\nContent-Length:");
	if (!length || strtoull(length, NULL, 10) != reply->body.size - head_size)
		return false;
	reply->status = (int)strtol(code, NULL, 10);
	read_headers(reply, head);
	buf_drop_front(&reply->body, head_size);
	return true;
}

static bool ask_server(const char *target, struct control_reply *reply, struct problem *problem)
{
	struct remote_reply answer;
	bool answered = server_ask(target, &answer, problem);

	reply->status = answer.status;
	reply->body = answer.body;
	read_headers(reply, buf_text(&answer.head));
	buf_free(&answer.head);
	return answered;
}

bool control_exchange(const char *target, const struct slice *body, struct control_reply *reply,
		      struct problem *problem)
{
	int fd;

	*reply = (struct control_reply){0};
	if (server_is_chosen())
		return ask_server(target, reply, problem);
	if ((fd = socket_connect(CONTROL_SOCKET, TIMEOUT_MS, problem)) < 0)
		return false;
	if (send_request(fd, target, body))
		read_to_end(fd, &reply->body);
	close(fd);
	if (strip_head(reply))
		return true;
	problem_describe(problem, "the daemon did not answer");
	problem_hint(problem, "check that memprofd is still running, and see its log");
	return false;
}

void control_reply_free(struct control_reply *reply)
{
	json_decref(reply->summary);
	buf_free(&reply->body);
}

int control_explain(struct control_reply *reply, struct problem *problem)
{
	json_t *error = json_loads(buf_text(&reply->body), 0, NULL);

	if (text_at(error, "error")) {
		problem_describe(problem, "%s", text_at(error, "error"));
		problem_hint(problem, "%s", text_at(error, "hint") ? text_at(error, "hint") : "");
	} else {
		problem_describe(problem, "the daemon refused the request (HTTP %d)",
				 reply->status);
		problem_hint(problem, "see its log");
	}
	json_decref(error);
	return reply->status == 400 ? EXIT_USAGE : EXIT_FAILED;
}

int control_ask(const char *route, struct buf *query, const struct slice *body, struct buf *answer,
		json_t **summary, struct problem *problem)
{
	struct control_reply reply = {0};
	struct buf target = {0};
	int status = EXIT_FAILED;

	*answer = (struct buf){0};
	buf_printf(&target, "/v1/%s?%s", route, buf_text(query));
	if (target.failed || query->failed)
		problem_describe(problem, "out of memory");
	else if (control_exchange(buf_text(&target), body, &reply, problem))
		status = reply.status == 200 ? EXIT_DONE : control_explain(&reply, problem);
	if (status == EXIT_DONE) {
		*answer = reply.body;
		reply.body = (struct buf){0};
		if (summary)
			*summary = json_incref(reply.summary);
	}
	control_reply_free(&reply);
	buf_free(&target);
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
