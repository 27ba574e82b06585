#include "daemon/store/db/wal.h"

#include <pthread.h>

#define COPY_AT_BYTES (8 * MEBIBYTE)
#define HOLD_READERS_AT_BYTES (32 * MEBIBYTE)

static struct {
	pthread_mutex_t lock;
	pthread_cond_t opened;
	size_t readers;
	bool closed;
} gate = {.lock = PTHREAD_MUTEX_INITIALIZER, .opened = PTHREAD_COND_INITIALIZER};

void wal_enter(void)
{
	pthread_mutex_lock(&gate.lock);
	while (gate.closed)
		pthread_cond_wait(&gate.opened, &gate.lock);
	gate.readers++;
	pthread_mutex_unlock(&gate.lock);
}

void wal_leave(void)
{
	pthread_mutex_lock(&gate.lock);
	gate.readers--;
	pthread_mutex_unlock(&gate.lock);
}

/* Returns how many readers are inside. */
static size_t set_closed(bool closed)
{
	size_t readers;

	pthread_mutex_lock(&gate.lock);
	gate.closed = closed;
	readers = gate.readers;
	if (!closed)
		pthread_cond_broadcast(&gate.opened);
	pthread_mutex_unlock(&gate.lock);
	return readers;
}

/* Replaces SQLite's own hook, whose checkpoint would delay the acknowledgement. */
static int on_commit(void *argument, sqlite3 *handle UNUSED, const char *name UNUSED, int pages)
{
	struct wal *wal = argument;

	if (pages * wal->page_bytes <= wal->bytes)
		wal->copied_bytes = 0;
	wal->bytes = pages * wal->page_bytes;
	return SQLITE_OK;
}

void wal_watch(struct wal *wal, struct db *db)
{
	*wal = (struct wal){.db = db,
			    .page_bytes = db_integer(db, db_query(db, "PRAGMA page_size", ""), 0)};
	sqlite3_wal_hook(db->handle, on_commit, wal);
}

bool wal_tend(struct wal *wal)
{
	if (wal->bytes == wal->copied_bytes || wal->bytes < COPY_AT_BYTES)
		return false;
	if (wal->bytes >= HOLD_READERS_AT_BYTES && set_closed(true))
		return true;
	/*
	 * A backup, a shell or a full disk can block the checkpoint. It is retried after the next
	 * commit.
	 */
	sqlite3_wal_checkpoint_v2(wal->db->handle, NULL, SQLITE_CHECKPOINT_PASSIVE, NULL, NULL);
	wal->copied_bytes = wal->bytes;
	set_closed(false);
	return false;
}
