/* Writes the rows that have changed to ClickHouse, on a thread of its own. */
#pragma once

#include "daemon/clickhouse/link.h"
#include "daemon/clickhouse/rows.h"
#include "daemon/core/daemon.h"
#include "daemon/core/periodic.h"

struct pusher {
	const struct daemon *daemon;
	struct db db;
	struct link link;
	struct cluster_rows rows;
	struct periodic periodic;
	int64_t day, expired_ms;
	_Atomic bool redefines; /* set this to have stacks and series sent again */
};

int pusher_start(const struct daemon *daemon, struct pusher **pusher, struct problem *problem);
void pusher_stop(struct pusher *pusher);
