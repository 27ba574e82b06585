#include "client/ctl/control.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "client/ctl/output.h"
#include "client/ctl/sockets.h"

#define TIMEOUT_MS (150 * SECOND_MS)
#define READ_BYTES ((size_t)256 << 10)
#define HEAD_END "\r\n\r\n"
#define LENGTH_HEADER "\r\nContent-Length:"
#define SUMMARY_LINE "\r\n" SUMMARY_HEADER ":"
#define UNRESERVED "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-._~"

void control_put_parameter(struct buf *query, const char *name, const char *value)
{
	buf_printf(query, "%s%s=", query->size ? "&" : "", name);
	for (; *value; value++)
		buf_printf(query, strchr(UNRESERVED, *value) ? "%c" : "%%%02X", (uint8_t)*value);
}

static bool send_request(int fd, const char *route, struct buf *query, const struct slice *body)
{
	struct buf head = {0};
	bool sent;

	buf_printf(&head, "%s /v1/%s?%s HTTP/1.1\r\nHost: memprofd\r\nConnection: close\r\n",
		   body ? "POST" : "GET", route, buf_text(query));
	if (body)
		buf_printf(&head, "Content-Length: %zu\r\n", body->size);
	buf_put_text(&head, "\r\n");
	sent = !head.failed && !query->failed &&
	       socket_send(fd, (struct slice){head.data, head.size}) &&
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

/* Leaves only the body. Returns the HTTP status, or 0 if the response is not whole. */
static long strip_head(struct buf *response, json_t **summary)
{
	const char *text = buf_text(response), *end = strstr(text, HEAD_END);
	const char *length = strcasestr(text, LENGTH_HEADER), *code = strchr(text, ' ');
	const char *line = strcasestr(text, SUMMARY_LINE);
	size_t head_size;
	long status;

	if (!end || !code || !length || length > end)
		return 0;
	head_size = (size_t)(end - text) + strlen(HEAD_END);
	status = strtol(code, NULL, 10);
	if (strtoull(length + strlen(LENGTH_HEADER), NULL, 10) != response->size - head_size)
		return 0;
	if (summary && line && line < end)
		*summary = json_loads(line + strlen(SUMMARY_LINE), JSON_DISABLE_EOF_CHECK, NULL);
	buf_drop_front(response, head_size);
	return status;
}

static void explain(long status, struct buf *body, struct problem *problem)
{
	json_t *error = json_loads(buf_text(body), 0, NULL);

	if (text_at(error, "error")) {
		problem_describe(problem, "%s", text_at(error, "error"));
		problem_hint(problem, "%s", text_at(error, "hint") ? text_at(error, "hint") : "");
	} else {
		problem_describe(problem,
				 status ? "the daemon refused the request (HTTP %ld)"
					: "the daemon did not answer",
				 status);
		problem_hint(problem, "check that memprofd is still running, and see its log");
	}
	json_decref(error);
}

int control_ask(const char *route, struct buf *query, const struct slice *body, struct buf *answer,
		json_t **summary, struct problem *problem)
{
	int fd = socket_connect(CONTROL_SOCKET, TIMEOUT_MS, problem);
	long status;

	*answer = (struct buf){0};
	if (fd < 0)
		return EXIT_FAILED;
	if (send_request(fd, route, query, body))
		read_to_end(fd, answer);
	close(fd);
	if ((status = strip_head(answer, summary)) == 200)
		return EXIT_DONE;
	explain(status, answer, problem);
	buf_free(answer);
	return status == 400 ? EXIT_USAGE : EXIT_FAILED;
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
