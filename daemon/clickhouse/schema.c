#include "daemon/clickhouse/schema.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "daemon/core/embedded.h"
#include "proto/base/units.h"
#include "proto/model/stats.h"

#define FIRST_RELEASE_WITH_TTL 20
/* Reports read a few contexts in full, so less than the usual 8192 rows should come with each. */
#define GRANULARITY "index_granularity = 1024"
#define STATEMENT_END ";\n"

#define MIB_COLUMN(tag, name, ...) #name " Int64,\n    "
#define STATS_COLUMN(name) #name " Int64,\n    "

bool schema_name_is_valid(const char *name)
{
	size_t size =
		strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");

	return size && size <= 64 && !name[size] && name[0] > '9';
}

static void put_filled(struct buf *sql, struct slice text, const char *database,
		       const char *cluster, bool with_ttl)
{
	const struct {
		const char *name, *value;
	} names[] = {
		{"{db}", database},
		{"{cluster}", cluster},
		{"{local}", cluster ? "_local" : ""},
		{"{common}", "collector Int64, version UInt64, expires Date"},
		{"{sampling}", "samples Int64, count_variance Float64, bytes_variance Float64"},
		{"{mib}",
		 MIB_FIELDS(
			 MIB_COLUMN) "histogram Array(Int64), reported_ms Int64, unknown_fields Int64"},
		{"{stats}", STATS_FIELDS(STATS_COLUMN) "by_class Array(Int64)"},
		{"{engine}", "ENGINE = ReplacingMergeTree(version) PARTITION BY expires"},
		{"{ttl}", with_ttl ? " TTL expires SETTINGS ttl_only_drop_parts = 1, " GRANULARITY
				   : " SETTINGS " GRANULARITY},
	};

	for (struct cursor in = cursor_over(text); in.left;) {
		size_t i = 0;

		while (i < COUNT_OF(names) &&
		       strncmp((const char *)in.at, names[i].name, strlen(names[i].name)) != 0)
			i++;
		if (i < COUNT_OF(names))
			buf_put_text(sql, names[i].value);
		else
			buf_put_byte(sql, *in.at);
		cursor_take(&in, i < COUNT_OF(names) ? strlen(names[i].name) : 1);
	}
}

void schema_put(struct buf *sql, const char *database, const char *cluster, bool with_ttl)
{
	const char *text = embedded_clickhouse[0].content, *end;

	for (; (text = strstr(text, "\nCREATE ")) && (end = strstr(text, STATEMENT_END));
	     text = end + 1) {
		struct slice statement = {(const uint8_t *)text + 1, (size_t)(end - text) - 1};

		if (!cluster &&
		    memmem(statement.data, statement.size, "{cluster}", strlen("{cluster}")))
			continue;
		put_filled(sql, statement, database, cluster, with_ttl);
		buf_put_text(sql, STATEMENT_END);
	}
}

/* Returns the number that the answer starts with, or a negative errno. */
static int64_t ask_number(struct link *link, size_t server, const char *statement,
			  struct problem *problem)
{
	struct buf result = {0};
	int64_t rc = link_run_on(link, server, statement, &result, problem);

	if (rc == 0)
		rc = (int64_t)MIN(strtoull(buf_text(&result), NULL, 10), INT32_MAX);
	buf_free(&result);
	return rc;
}

static int create_on(struct link *link, size_t server, const char *cluster, struct problem *problem)
{
	int64_t release = ask_number(link, server, "SELECT version()", problem);
	struct buf sql = {0};
	char *statement, *end;
	int rc = (int)MIN(release, 0);

	schema_put(&sql, link->config->clickhouse_database, cluster,
		   release >= FIRST_RELEASE_WITH_TTL);
	statement = (char *)buf_text(&sql);
	if (sql.failed)
		rc = problem_set(problem, -ENOMEM, "out of memory");
	for (; rc == 0 && (end = strstr(statement, STATEMENT_END));
	     statement = end + strlen(STATEMENT_END)) {
		*end = '\0';
		rc = link_run_on(link, server, statement, NULL, problem);
	}
	buf_free(&sql);
	return rc;
}

/* Each server is asked by itself, since ON CLUSTER would need ZooKeeper. */
static int check_servers(struct link *link, const char *cluster, struct problem *problem)
{
	struct buf sql = {0};
	int64_t members = 1;

	if (cluster) {
		buf_printf(&sql, "SELECT count() FROM system.clusters WHERE cluster = '%s'",
			   cluster);
		members = ask_number(link, 0, buf_text(&sql), problem);
		buf_free(&sql);
	}
	if (members < 0 || (size_t)members == link->server_count)
		return (int)MIN(members, 0);
	if (!cluster) {
		problem_describe(problem, "clickhouse lists %zu servers, but no cluster is named",
				 link->server_count);
		problem_hint(problem,
			     "give --name with the cluster's name in their remote_servers");
	} else {
		problem_describe(problem,
				 "cluster %s has %" PRId64 " servers, and clickhouse lists %zu",
				 cluster, members, link->server_count);
		problem_hint(
			problem,
			"check the name in remote_servers, and list the URL of every server, with commas");
	}
	return -EINVAL;
}

int schema_create(struct link *link, const char *cluster, struct problem *problem)
{
	int rc = check_servers(link, cluster, problem);

	for (size_t i = 0; rc == 0 && i < link->server_count; i++)
		rc = create_on(link, i, cluster, problem);
	return rc;
}

static int expire_on(struct link *link, size_t server, int64_t now_ms, struct problem *problem)
{
	const char *database = link->config->clickhouse_database;
	struct buf sql = {0}, result = {0};
	char today[TIME_TEXT_SIZE], *rest, *line;
	int rc;

	format_time(today, now_ms);
	buf_printf(
		&sql,
		"SELECT DISTINCT table, partition_id FROM system.parts WHERE database = '%s' AND active"
		" AND match(partition_id, '^[0-9]{8}$') AND partition_id < '%.4s%.2s%.2s' AND table IN"
		" (SELECT name FROM system.tables WHERE database = '%s' AND partition_key = 'expires')",
		database, today, today + 5, today + 8, database);
	rc = link_run_on(link, server, buf_text(&sql), &result, problem);
	for (rest = (char *)buf_text(&result);
	     rc == 0 && rest && rest[0] && (line = strsep(&rest, "\n"));) {
		const char *table = strsep(&line, "\t");

		buf_truncate(&sql, 0);
		buf_printf(&sql, "ALTER TABLE %s.%s DROP PARTITION ID '%.8s'", database, table,
			   line ? line : "");
		if (schema_name_is_valid(table))
			rc = link_run_on(link, server, buf_text(&sql), NULL, problem);
	}
	buf_free(&sql);
	buf_free(&result);
	return rc;
}

int schema_expire(struct link *link, int64_t now_ms, struct problem *problem)
{
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < link->server_count; i++) {
		int64_t release = ask_number(link, i, "SELECT version()", problem);

		rc = release >= 0 && release < FIRST_RELEASE_WITH_TTL
			     ? expire_on(link, i, now_ms, problem)
			     : (int)MIN(release, 0);
	}
	return rc;
}
