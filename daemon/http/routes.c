#include <errno.h>
#include <event2/http.h>
#include <fnmatch.h>
#include <stdlib.h>

#include "daemon/http/exchange.h"
#include "daemon/query/engine/json.h"
#include "daemon/query/engine/query_memory.h"
#include "proto/base/clock.h"
#include "proto/base/memory.h"

#define HTTP_UNAUTHORIZED 401
#define HTTP_FORBIDDEN 403
#define HTTP_CONFLICT 409
#define HTTP_INSUFFICIENT_STORAGE 507

/* NULL if it holds a NUL, or without memory. */
static char *decode(const char *text)
{
	size_t size;
	char *decoded = evhttp_uridecode(text, 1, &size);

	if (!decoded || strlen(decoded) == size)
		return decoded;
	free(decoded);
	return NULL;
}

int exchange_parameters(const struct exchange *exchange,
			int (*set)(void *argument, const char *name, const char *value,
				   struct problem *problem),
			void *argument, struct problem *problem)
{
	char *copy = strdup(exchange->query), *rest = copy, *pair;
	int rc = copy ? 0 : problem_set(problem, -ENOMEM, "out of memory");

	while (rc == 0 && (pair = strsep(&rest, "&"))) {
		char *name, *value;

		if (!pair[0])
			continue;
		name = decode(strsep(&pair, "="));
		value = decode(pair ? pair : "");
		rc = name && value ? set(argument, name, value, problem)
				   : problem_set(problem, -EINVAL, "a parameter holds a NUL byte");
		free(name);
		free(value);
	}
	free(copy);
	return rc;
}

struct parsing {
	struct request *request;
	unsigned takes;
};

static int set_parameter(void *argument, const char *name, const char *value,
			 struct problem *problem)
{
	const struct parsing *parsing = argument;

	return request_set(parsing->request, parsing->takes, name, value, problem);
}

static int add_to_reply(const char *bytes, size_t size, void *reply)
{
	return evbuffer_add(reply, bytes, size);
}

static bool put_json(struct exchange *exchange, json_t *value)
{
	exchange->content_type = JSON_TYPE;
	evbuffer_drain(exchange->reply, evbuffer_get_length(exchange->reply));
	return json_dump_callback(value, add_to_reply, exchange->reply, JSON_STYLE) == 0 &&
	       evbuffer_add(exchange->reply, "\n", 1) == 0;
}

static void free_body(const void *bytes, size_t size, void *argument UNUSED)
{
	query_memory_hold(-(int64_t)size);
	memory_free((void *)bytes, size);
}

/* Takes the buffer over, which may be too large to copy. */
static bool move_text(struct evbuffer *out, struct buf *text)
{
	if (text->size < ANSWER_PIECE_BYTES)
		return !text->size || evbuffer_add(out, text->data, text->size) == 0;
	if (evbuffer_add_reference(out, text->data, text->size, free_body, NULL) < 0)
		return false;
	query_memory_hold((int64_t)text->size);
	*text = (struct buf){0};
	return true;
}

static bool put_answer(struct exchange *exchange, struct report *report)
{
	if (report->result && !report->content_type)
		rows_finish(report);
	report_flush(report);
	if (!report->result || report->head.failed || report->body.failed ||
	    !move_text(exchange->reply, &report->head) ||
	    !move_text(report->file.size ? exchange->reply_end : exchange->reply, &report->body))
		return false;
	exchange->content_type = report->content_type;
	if (json_object_size(report->result))
		exchange->summary = json_dumps(report->result, JSON_COMPACT | JSON_ENSURE_ASCII);
	exchange->file = report->file;
	report->file = (struct answer_file){0};
	return true;
}

static int status_of(int error)
{
	switch (-error) {
	case EINVAL:
	case ENOEXEC:
	case E2BIG:
		return HTTP_BADREQUEST;
	case ENOKEY:
		return HTTP_UNAUTHORIZED;
	case EACCES:
		return HTTP_FORBIDDEN;
	case ESTALE:
		return HTTP_CONFLICT;
	case EFBIG:
		return HTTP_ENTITYTOOLARGE;
	case ENOENT:
		return HTTP_NOTFOUND;
	case EOPNOTSUPP:
		return HTTP_BADMETHOD;
	case ETIMEDOUT:
	case EBUSY:
		return HTTP_SERVUNAVAIL;
	case EDQUOT:
		return HTTP_INSUFFICIENT_STORAGE;
	default:
		return HTTP_INTERNAL;
	}
}

void exchange_fail(struct exchange *exchange, int error, const struct problem *problem)
{
	json_t *body = problem_to_json(problem);

	exchange->status = status_of(error);
	exchange->again_after_ms = 0;
	answer_file_close(&exchange->file);
	free(exchange->summary);
	exchange->summary = NULL;
	put_json(exchange, body);
	json_decref(body);
}

void exchange_succeed(struct exchange *exchange, json_t *answer)
{
	static const struct problem no_memory = {"out of memory", "ask again shortly"};

	exchange->status = HTTP_OK;
	if (!answer || !put_json(exchange, answer))
		exchange_fail(exchange, -ENOMEM, &no_memory);
	json_decref(answer);
}

static int refuse_path(const char *path, struct problem *problem)
{
	struct buf paths = {0};

	REGISTRY_FOREACH (routes, struct route, route)
		buf_printf(&paths, "%s%s", paths.size ? ", " : "", route->path);
	problem_describe(problem, "there is no %.200s", path);
	problem_hint(problem, "the routes are %s", buf_text(&paths));
	buf_free(&paths);
	return -ENOENT;
}

static int follow_route(struct exchange *exchange, struct report *report, struct request *request)
{
	const struct route *route = NULL;
	struct parsing parsing = {request, 0};
	int rc;

	REGISTRY_FOREACH (routes, struct route, each)
		if (fnmatch(each->path, exchange->path, 0) == 0)
			route = each;
	if (!route)
		return refuse_path(exchange->path, report->problem);
	if (strcmp(route->method, exchange->method) != 0) {
		exchange->allowed = route->method;
		return problem_set(report->problem, -EOPNOTSUPP, "%s takes only %s", route->path,
				   route->method);
	}
	if (report->daemon->file && strcmp(route->method, "POST") == 0)
		return problem_set(report->problem, -EACCES, "a file is only read, never changed");
	if (route->action)
		return route->action(exchange, report);
	parsing.takes = route->takes;
	if (strncmp(route->path, "/v1/", 4) == 0 && !(route->takes & (TAKES_FORMAT | TAKES_VIEW)))
		parsing.takes |= TAKES_CSV;
	if ((rc = exchange_parameters(exchange, set_parameter, &parsing, report->problem)) < 0 ||
	    (rc = request_check(request, route->takes, report->problem)) < 0)
		return rc;
	if (report->reader->end_ms)
		request->now_ms = report->reader->end_ms;
	rc = report_run(report, route->report);
	if (!report->lacks_allocations || !(route->takes & TAKES_METRIC) ||
	    request_has(request, "by") || request->fail_above)
		return rc;
	/* The default metric is unknown for these profiles, so this one takes its place. */
	request->by = &metric_live_bytes;
	return report_run(report, route->report);
}

void exchange_answer(struct exchange *exchange, const struct daemon *daemon, struct reader *reader)
{
	struct problem problem;
	struct request request;
	struct report report = {
		.daemon = daemon, .reader = reader, .request = &request, .problem = &problem};
	int rc, memory_rc;

	query_memory_begin(daemon->config->query_memory);
	request_init(&request, wall_ms());
	exchange->status = HTTP_OK;
	rc = follow_route(exchange, &report, &request);
	if (rc == 0 && !exchange->again_after_ms && !put_answer(exchange, &report))
		rc = problem_set(&problem, -ENOMEM, "out of memory");
	report_clear(&report);
	if ((memory_rc = query_memory_end(&problem)) < 0)
		rc = memory_rc;
	if (rc < 0)
		exchange_fail(exchange, rc, &problem);
	request_free(&request);
}
