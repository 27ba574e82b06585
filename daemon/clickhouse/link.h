/* Statements to ClickHouse over HTTP, for one thread. */
#pragma once

#include "daemon/core/config.h"
#include "proto/transport/remote.h"
#include "proto/transport/secret.h"

#define LINK_ANY_SERVER SIZE_MAX

struct link {
	const struct config *config;
	struct remote remote;
	struct secrets login;
	char ca_path[PATH_MAX];
	char *list; /* holds the URLs */
	const char *servers[MAX_CLICKHOUSE_SERVERS];
	size_t server_count, server; /* `server` is the one that answered last */

	/* The caller may change these limits. Servers are told them, and stop by themselves. */
	int64_t timeout_ms;  /* for each statement */
	int64_t deadline_ms; /* for all statements, on the monotonic clock */
};

/* The caller closes the link even if this fails. */
int link_open(struct link *link, const struct config *config, const _Atomic bool *cancelled,
	      struct problem *problem);
void link_close(struct link *link);

/*
 * Runs a statement on one server, or with LINK_ANY_SERVER on the first that answers. Returns 0 only
 * if it has wholly succeeded on every shard, -ENOENT if a table is missing, and -ETIMEDOUT at the
 * time limit. `result`, which may be NULL, is replaced.
 */
int link_run_on(struct link *link, size_t server, const struct buf *statement, struct buf *result,
		struct problem *problem);

/* Appends a string literal. Every byte is escaped, so no text can break out of it. */
void sql_put_text(struct buf *sql, struct slice text);

/* Values in the RowBinary format. */
static inline int64_t row_integer(struct cursor *in)
{
	return (int64_t)cursor_fixed(in, sizeof(int64_t));
}

static inline double row_real(struct cursor *in)
{
	double value;

	cursor_copy(in, &value, sizeof value);
	return value;
}
