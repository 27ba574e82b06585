#include "daemon/clickhouse/rebalance.h"

#include <errno.h>
#include <stdlib.h>

#include "daemon/clickhouse/rows.h"
#include "daemon/clickhouse/schema.h"

void rebalance_check(struct script *script)
{
	for (size_t i = 0; i < script->link->server_count; i++)
		if (script_number(
			    script, i,
			    "SELECT 1 FROM system.tables WHERE database = '%s'"
			    " AND engine LIKE '%%ReplacingMergeTree'"
			    " AND (engine != 'ReplacingMergeTree' OR partition_key != 'expires')",
			    script->database))
			script_fail(
				script, -EINVAL,
				"copy the rows into tables that 'memprofctl cluster create' has made",
				"ClickHouse at %.100s has tables with another engine or partition key",
				script->link->servers[i]);
}

/* "" if there is no such table. */
static const char *engine_of(struct script *script, size_t server, const char *table,
			     const char *suffix)
{
	return script_run(
		script, server,
		"SELECT engine FROM system.tables WHERE database = '%s' AND name = '%s%s'",
		script->database, table, suffix);
}

/* The distributed tables may name another cluster, and a single server has none yet. */
static void distribute_tables(struct script *script, size_t server, const char *cluster)
{
	const char *database = script->database;

	for (size_t i = 0; i < TABLE_COUNT; i++) {
		const char *table = cluster_table_names[i],
			   *engine = engine_of(script, server, table, "");

		if (strcmp(engine, "Distributed") == 0)
			script_run(script, server, "DROP TABLE %s.%s", database, table);
		else if (engine[0])
			script_run(script, server, "RENAME TABLE %s.%s TO %s.%s_local", database,
				   table, database, table);
	}
	schema_create_on(script, server, cluster);
}

static void set_aside(struct script *script, size_t server, const char *table)
{
	const char *database = script->database;

	script_run(script, server, "RENAME TABLE %s.%s_local TO %s.%s_moving", database, table,
		   database, table);
	script_run(script, server, "CREATE TABLE %s.%s_local AS %s.%s_moving", database, table,
		   database, table);
}

/* One partition at a time, so that the move needs little spare disk. */
static void move_what_is_aside(struct script *script, size_t server, const char *table)
{
	const char *database = script->database;
	struct buf columns;
	int64_t partition;

	if (!engine_of(script, server, table, "_moving")[0])
		return;
	script_run(script, server,
		   "SELECT arrayStringConcat(groupArray(name), ', ') FROM system.columns"
		   " WHERE database = '%s' AND table = '%s_moving'",
		   database, table);
	columns = script_take_result(script);
	while ((partition = script_number(script, server,
					  "SELECT toYYYYMMDD(expires) FROM %s.%s_moving LIMIT 1",
					  database, table))) {
		script_run(script, server,
			   "INSERT INTO %s.%s (%s) SELECT %s FROM %s.%s_moving"
			   " WHERE toYYYYMMDD(expires) = %lld",
			   database, table, buf_text(&columns), buf_text(&columns), database, table,
			   (long long)partition);
		script_run(script, server, "ALTER TABLE %s.%s_moving DROP PARTITION ID '%lld'",
			   database, table, (long long)partition);
	}
	script_run(script, server, "DROP TABLE %s.%s_moving", database, table);
	buf_free(&columns);
}

void rebalance_rows(struct script *script, const char *cluster)
{
	size_t count = script->link->server_count;

	for (size_t server = 0; server < count; server++)
		distribute_tables(script, server, cluster);
	for (size_t i = 0; i < TABLE_COUNT; i++) {
		const char *table = cluster_table_names[i];

		for (size_t server = 0; server < count; server++) {
			/* An earlier run that failed may have left rows there. */
			move_what_is_aside(script, server, table);
			set_aside(script, server, table);
		}
		for (size_t server = 0; server < count; server++)
			move_what_is_aside(script, server, table);
	}
}
