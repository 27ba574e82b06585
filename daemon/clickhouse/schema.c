#include "daemon/clickhouse/schema.h"

#include <assert.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "daemon/clickhouse/rows.h"
#include "daemon/core/embedded.h"
#include "proto/base/units.h"
#include "proto/model/stats.h"

#define FIRST_RELEASE_WITH_TTL 20
/* Reports read a few contexts in full, so less than the usual 8192 rows should come with each. */
#define GRANULARITY "index_granularity = 1024"
#define STATEMENT_END ";\n"

#define MIB_COLUMN(tag, name, ...) #name " Int64,\n    "
#define STATS_COLUMN(name) #name " Int64,\n    "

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

/* Finds the next statement of sql/clickhouse.sql that begins with `start`. */
static bool next_statement(const char **text, const char *start, struct slice *statement)
{
	const char *first = strstr(*text, start);

	if (!first)
		return false;
	*text = strstr(first, STATEMENT_END);
	assert(*text);
	*statement = (struct slice){(const uint8_t *)first, (size_t)(*text - first)};
	return true;
}

static bool mentions(struct slice statement, const char *text)
{
	return memmem(statement.data, statement.size, text, strlen(text));
}

void schema_put(struct buf *sql, const char *database, const char *cluster, bool with_ttl)
{
	const char *text = embedded_clickhouse[0].content;
	struct slice statement;

	while (next_statement(&text, "CREATE ", &statement))
		if (cluster || !mentions(statement, "{cluster}")) {
			put_filled(sql, statement, database, cluster, with_ttl);
			buf_put_text(sql, STATEMENT_END);
		}
}

/* Appends the definitions of a table's columns, with commas between them and none within. */
static void put_columns(struct buf *out, const char *table)
{
	const char *text = embedded_clickhouse[0].content, *end;
	char start[64];

	snprintf(start, sizeof start, "{db}.%s{local} (", table);
	text = strstr(text, start);
	assert(text);
	text += strlen(start);
	end = strstr(text, "\n) {engine}");
	put_filled(out, (struct slice){(const uint8_t *)text, (size_t)(end - text)}, "", NULL,
		   false);
}

struct column {
	int name_size, size;
	const char *definition; /* starts with the name */
};

static bool next_column(const char **text, struct column *column)
{
	const char *start = *text + strspn(*text, ", \n");

	*column = (struct column){(int)strcspn(start, " "), (int)strcspn(start, ","), start};
	*text = start + column->size;
	return column->size;
}

void schema_put_insert(struct buf *sql, const char *database, const char *table)
{
	const char *separator = "(";
	struct buf columns = {0};
	struct column column;

	put_columns(&columns, table);
	buf_printf(sql, "INSERT INTO %s.%s ", database, table);
	for (const char *text = buf_text(&columns); next_column(&text, &column); separator = ", ")
		buf_printf(sql, "%s%.*s", separator, column.name_size, column.definition);
	buf_put_text(sql, ") FORMAT RowBinary\n");
	sql->failed |= columns.failed;
	buf_free(&columns);
}

/* Release 18.16 has no ADD COLUMN IF NOT EXISTS. */
static void add_missing_columns(struct script *script, size_t server, const char *table,
				const char *suffix)
{
	struct buf columns = {0}, present;
	struct column column;
	char name[128];

	put_columns(&columns, table);
	script_run(script, server,
		   "SELECT concat('<', name, '>') FROM system.columns"
		   " WHERE database = '%s' AND table = '%s%s'",
		   script->database, table, suffix);
	present = script_take_result(script);
	for (const char *text = buf_text(&columns); next_column(&text, &column);) {
		snprintf(name, sizeof name, "<%.*s>", column.name_size, column.definition);
		if (!strstr(buf_text(&present), name))
			script_run(script, server, "ALTER TABLE %s.%s%s ADD COLUMN %.*s",
				   script->database, table, suffix, column.size, column.definition);
	}
	if (columns.failed)
		script_fail(script, -ENOMEM, "", "out of memory");
	buf_free(&columns);
	buf_free(&present);
}

static bool has_ttl(struct script *script, size_t server)
{
	return script_number(script, server, "SELECT version()") >= FIRST_RELEASE_WITH_TTL;
}

static void run_filled(struct script *script, size_t server, struct slice statement,
		       const char *cluster, bool with_ttl)
{
	struct buf sql = {0};
	const char *text;

	put_filled(&sql, statement, script->database, cluster, with_ttl);
	text = buf_text(&sql);
	if (sql.failed)
		script_fail(script, -ENOMEM, "", "out of memory");
	script_run(script, server, "%s", text);
	buf_free(&sql);
}

void schema_create_tables_on(struct script *script, size_t server, const char *cluster)
{
	const char *text = embedded_clickhouse[0].content;
	bool with_ttl = has_ttl(script, server);
	struct slice statement;

	while (next_statement(&text, "CREATE ", &statement))
		if (cluster || !mentions(statement, "{cluster}"))
			run_filled(script, server, statement, cluster, with_ttl);
}

void schema_create_on(struct script *script, size_t server, const char *cluster)
{
	schema_create_tables_on(script, server, cluster);
	for (size_t i = 0; i < TABLE_COUNT; i++) {
		if (cluster)
			add_missing_columns(script, server, cluster_table_names[i], "_local");
		add_missing_columns(script, server, cluster_table_names[i], "");
	}
}

void schema_create_layout_on(struct script *script, size_t server)
{
	const char *text = embedded_clickhouse[0].content;
	struct slice statement;

	while (next_statement(&text, "CREATE ", &statement))
		if (mentions(statement, "CREATE DATABASE") || mentions(statement, "{db}.layout"))
			run_filled(script, server, statement, NULL, false);
}

static void expire_on(struct script *script, size_t server, int64_t now_ms)
{
	const char *database = script->database;
	char today[TIME_TEXT_SIZE], *rest;
	struct buf partitions;

	format_time(today, now_ms);
	script_run(
		script, server,
		"SELECT DISTINCT table, partition_id FROM system.parts WHERE database = '%s' AND active"
		" AND match(table, '^[a-z_]+$') AND match(partition_id, '^[0-9]{8}$')"
		" AND partition_id < '%.4s%.2s%.2s' AND table IN"
		" (SELECT name FROM system.tables WHERE database = '%s' AND partition_key = 'expires')",
		database, today, today + 5, today + 8, database);
	partitions = script_take_result(script);
	for (rest = (char *)buf_text(&partitions); rest && strchr(rest, '\t');) {
		const char *table = strsep(&rest, "\t"), *partition = strsep(&rest, "\n");

		script_run(script, server, "ALTER TABLE %s.%s DROP PARTITION ID '%.8s'", database,
			   table, partition);
	}
	buf_free(&partitions);
}

int schema_expire(struct link *link, int64_t now_ms, struct problem *problem)
{
	struct script script = script_begin(link, problem);

	for (size_t i = 0; i < link->server_count; i++)
		if (!has_ttl(&script, i))
			expire_on(&script, i, now_ms);
	return script_end(&script);
}
