/* Small questions about a host's outbox and a collector's hosts. */
#pragma once

#include "daemon/store/db/db.h"

struct backlog {
	int64_t entries, bytes;	 /* that wait in the outbox */
	int64_t dropped_records; /* ever */
};

struct backlog fleet_read_backlog(struct db *db);

/* Whether a host has fallen silent, or a host or one of its incarnations can be forgotten. */
bool fleet_has_overdue_hosts(struct db *db, int64_t silent_since_ms, int64_t forget_before_ms);
