#include "daemon/clickhouse/link.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "proto/base/clock.h"

#define TIMEOUT_MS MINUTE_MS
#define MAX_RESULT_BYTES ((size_t)1 << 30)

/* From ClickHouse's ErrorCodes.cpp. */
enum {
	NO_SUCH_COLUMN_IN_TABLE = 16,
	UNKNOWN_IDENTIFIER = 47,
	UNKNOWN_TABLE = 60,
	UNKNOWN_DATABASE = 81,
	TIMEOUT_EXCEEDED = 159,
};

/*
 * The first three settings make a statement fail, with an error status, when a shard is down. The
 * others leave room for long lists of ids.
 */
#define TARGET                                                                      \
	"/?insert_distributed_sync=1&skip_unavailable_shards=0&wait_end_of_query=1" \
	"&max_query_size=16000000&max_ast_elements=2000000&max_expanded_ast_elements=4000000"

int link_open(struct link *link, const struct config *config, const _Atomic bool *cancelled,
	      struct problem *problem)
{
	char found[PATH_MAX], *rest;
	const char *path =
		secret_path(config->clickhouse_credentials_file, "clickhouse-credentials", found);
	int rc;

	*link = (struct link){.config = config,
			      .list = strdup(config->clickhouse),
			      .timeout_ms = TIMEOUT_MS,
			      .deadline_ms = INT64_MAX};
	if (!(rest = link->list))
		return problem_set(problem, -ENOMEM, "out of memory");
	while (rest && link->server_count < MAX_CLICKHOUSE_SERVERS)
		link->servers[link->server_count++] = strsep(&rest, ",");
	link->remote = (struct remote){
		.ca_file = secret_path(config->clickhouse_ca_file, "clickhouse-ca", link->ca_path),
		.login = path ? link->login.text : NULL,
		.cancelled = cancelled,
		.max_reply_bytes = MAX_RESULT_BYTES};
	if (!path)
		return 0;
	if ((rc = secrets_read(&link->login, path, problem)) == 0 && !strchr(link->login.text, ':'))
		rc = problem_set(problem, -EINVAL, "cannot use %.400s: it has no colon", path);
	if (rc < 0)
		problem_hint(problem, "give a readable file with USER:PASSWORD on one line");
	return rc;
}

void link_close(struct link *link)
{
	remote_close(&link->remote);
	free(link->list);
	link->list = NULL;
}

static int explain(const struct link *link, struct remote_reply *reply, struct problem *problem)
{
	const char *text = buf_text(&reply->body);
	long code = strncmp(text, "Code: ", 6) == 0 ? strtol(text + 6, NULL, 10) : 0;
	bool lacks_table = code == UNKNOWN_TABLE || code == UNKNOWN_DATABASE;

	problem_describe(problem, "ClickHouse at %.100s answered HTTP %d: %.*s", link->remote.url,
			 reply->status, (int)MIN(strcspn(text, "\n"), 300), text);
	if (lacks_table || code == NO_SUCH_COLUMN_IN_TABLE || code == UNKNOWN_IDENTIFIER)
		problem_hint(problem,
			     "make or upgrade the tables with 'memprofctl cluster create'");
	else if (reply->status == 401 || reply->status == 403)
		problem_hint(problem, "check clickhouse-credentials-file");
	else
		problem_hint(problem, "check that every shard is running");
	return lacks_table ? -ENOENT : code == TIMEOUT_EXCEEDED ? -ETIMEDOUT : -EPROTO;
}

/* Returns -EIO if the server has not answered. */
static int post(struct link *link, size_t server, const struct buf *body, int64_t deadline_ms,
		struct buf *result, struct problem *problem)
{
	int64_t left_ms = deadline_ms - monotonic_ms();
	struct remote_reply reply = {0};
	char target[sizeof TARGET + 64];
	int rc;

	if (body->failed)
		return problem_set(problem, -ENOMEM, "out of memory");
	if (left_ms <= 0)
		return problem_set(problem, -ETIMEDOUT, "ClickHouse has not answered in time");
	/* A server goes on with a statement after its client has hung up, unless it has a limit. */
	snprintf(target, sizeof target, TARGET "&max_execution_time=%" PRId64,
		 MAX(left_ms / SECOND_MS, 1));
	link->remote.url = link->servers[server];
	link->remote.timeout_ms = left_ms;
	rc = remote_ask(&link->remote, target, &(struct slice){body->data, body->size}, &reply,
			problem);
	if (rc == 0 && reply.status != 200)
		rc = explain(link, &reply, problem);
	if (rc == 0 && result) {
		buf_free(result);
		*result = reply.body;
		reply.body = (struct buf){0};
	}
	remote_reply_free(&reply);
	return rc;
}

int link_run_on(struct link *link, size_t server, const struct buf *statement, struct buf *result,
		struct problem *problem)
{
	int64_t deadline_ms = MIN(link->deadline_ms, monotonic_ms() + link->timeout_ms);
	size_t left = link->server_count;
	int rc;

	if (server != LINK_ANY_SERVER)
		return post(link, server, statement, deadline_ms, result, problem);
	while ((rc = post(link, link->server, statement, deadline_ms, result, problem)) == -EIO) {
		link->server = (link->server + 1) % link->server_count;
		if (!--left || monotonic_ms() >= deadline_ms)
			break;
	}
	return rc;
}

void sql_put_text(struct buf *sql, struct slice text)
{
	buf_put_byte(sql, '\'');
	for (size_t i = 0; i < text.size; i++)
		buf_printf(sql, "\\x%02X", text.data[i]);
	buf_put_byte(sql, '\'');
}
