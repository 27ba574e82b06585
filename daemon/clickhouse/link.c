#include "daemon/clickhouse/link.h"

#include <errno.h>
#include <stdlib.h>

#define TIMEOUT_MS MINUTE_MS
#define MAX_RESULT_BYTES ((size_t)1 << 30)

/*
 * Without the first three, a shard that is down would not fail an insert, or would fail a query
 * only after its status. The rest leave room for lists of ids.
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

	*link = (struct link){.config = config, .list = strdup(config->clickhouse)};
	if (!(rest = link->list))
		return problem_set(problem, -ENOMEM, "out of memory");
	while (rest && link->server_count < LINK_MAX_SERVERS)
		link->servers[link->server_count++] = strsep(&rest, ",");
	link->remote = (struct remote){
		.ca_file = secret_path(config->clickhouse_ca_file, "clickhouse-ca", link->ca_path),
		.login = path ? link->login.text : NULL,
		.cancelled = cancelled,
		.timeout_ms = TIMEOUT_MS,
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

	problem_describe(problem, "ClickHouse at %.100s answered HTTP %d: %.*s", link->remote.url,
			 reply->status, (int)MIN(strcspn(text, "\n"), 300), text);
	if (strncmp(text, "Code: 60", 8) == 0 || strncmp(text, "Code: 81", 8) == 0)
		problem_hint(problem, "make the schema with 'memprofctl cluster create'");
	else if (reply->status == 401 || reply->status == 403)
		problem_hint(problem, "check clickhouse-credentials-file");
	else
		problem_hint(problem, "check that every shard is running");
	return -EPROTO;
}

static int post(struct link *link, size_t server, const struct buf *body, struct buf *result,
		struct problem *problem)
{
	struct remote_reply reply = {0};
	int rc;

	link->remote.url = link->servers[server];
	rc = body->failed ? problem_set(problem, -ENOMEM, "out of memory")
			  : remote_ask(&link->remote, TARGET,
				       &(struct slice){body->data, body->size}, &reply, problem);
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

int link_run(struct link *link, const char *statement, const struct buf *data, struct buf *result,
	     struct problem *problem)
{
	struct buf body = {0};
	int rc;

	buf_printf(&body, "%s\n", statement);
	if (data) {
		buf_put(&body, data->data, data->size);
		body.failed |= data->failed;
	}
	for (size_t left = link->server_count;
	     (rc = post(link, link->server, &body, result, problem)) == -EIO && --left;)
		link->server = (link->server + 1) % link->server_count;
	buf_free(&body);
	return rc;
}

int link_run_on(struct link *link, size_t server, const char *statement, struct buf *result,
		struct problem *problem)
{
	struct buf body = {0};
	int rc;

	buf_put_text(&body, statement);
	rc = post(link, server, &body, result, problem);
	buf_free(&body);
	return rc;
}

void sql_put_text(struct buf *sql, struct slice text)
{
	buf_put_byte(sql, '\'');
	for (size_t i = 0; i < text.size; i++)
		buf_printf(sql, "\\x%02X", text.data[i]);
	buf_put_byte(sql, '\'');
}
