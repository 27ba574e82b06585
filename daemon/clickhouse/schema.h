/* Makes the tables of sql/clickhouse.sql, and expires their rows where the server cannot. */
#pragma once

#include "daemon/clickhouse/link.h"

/* Letters, digits and underscores, which need no quoting. */
bool schema_name_is_valid(const char *name);

/* `cluster` is NULL for a single server. */
void schema_put(struct buf *sql, const char *database, const char *cluster, bool with_ttl);

/* On every server of the link. Tables that are there stay as they are. */
int schema_create(struct link *link, const char *cluster, struct problem *problem);

/* Drops the partitions that have expired, on the servers that are too old to do so themselves. */
int schema_expire(struct link *link, int64_t now_ms, struct problem *problem);
