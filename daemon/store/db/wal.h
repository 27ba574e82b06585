/*
 * Keeps the write-ahead log small. SQLite can restart the log only while no reader needs it, and
 * overlapping queries never leave such a moment. So once the log is large, new readers wait for the
 * running ones to finish. The writer never waits.
 */
#pragma once

#include "daemon/store/db/db.h"

struct wal {
	struct db *db;
	int64_t page_bytes;
	int64_t bytes, copied_bytes; /* in the log, and of those already in the database */
};

/* For the writer. */
void wal_watch(struct wal *wal, struct db *db);

/* Copies the log into the database when it is time. True while readers wait for another call. */
bool wal_tend(struct wal *wal);

/* Around each read transaction. */
void wal_enter(void);
void wal_leave(void);
