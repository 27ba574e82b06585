/* Makes the tables of sql/clickhouse.sql, and expires their rows where the server cannot. */
#pragma once

#include "daemon/clickhouse/script.h"

/*
 * Raise this only for a change that older collectors cannot work with; they then refuse the
 * cluster. A new table or column needs no new version: schema_create_on adds it, and inserts and
 * queries name their columns.
 */
#define SCHEMA_VERSION 1

/* The statements that make the tables. `cluster` is NULL for a single server. */
void schema_put(struct buf *sql, const char *database, const char *cluster, bool with_ttl);

/* The start of an insert of RowBinary data into all of a table's columns. */
void schema_put_insert(struct buf *sql, const char *database, const char *table);

/* Makes the tables and the columns that a server lacks. */
void schema_create_on(struct script *script, size_t server, const char *cluster);

/* Adds no columns, so collectors of the first release can go on writing. */
void schema_create_tables_on(struct script *script, size_t server, const char *cluster);

/* Makes only the table `layout`, which the first release did not have. */
void schema_create_layout_on(struct script *script, size_t server);

/* Drops the partitions that have expired, on the servers that are too old to do so themselves. */
int schema_expire(struct link *link, int64_t now_ms, struct problem *problem);
