/*
 * Notes what a transaction adds, and stores that within it as numbered entries for the collector.
 * All of this runs on the writer's thread, and does nothing unless the connection has an outbox.
 */
#pragma once

#include "daemon/core/config.h"
#include "daemon/store/db/db.h"
#include "proto/model/record.h"

enum outbox_snapshot {
	SNAPSHOT_NONE,
	SNAPSHOT_PART,
	SNAPSHOT_END,
};

struct outbox *outbox_new(const struct config *config);
void outbox_free(struct outbox *outbox);

/* In the first transaction. */
void outbox_prepare(struct db *db);

/* Each takes the ids of rows that are stored already. */
void outbox_note_process(struct db *db, int64_t process);
void outbox_note_window(struct db *db, int64_t series, int64_t time_ms, int64_t context,
			const struct tally *allocated, const struct mib *freed);
void outbox_note_checks(struct db *db, int64_t series, int64_t time_ms, int64_t context,
			const struct checks *checks);
void outbox_note_live(struct db *db, int64_t process, int64_t time_ms, int64_t context,
		      const struct tally *live, const struct mib *held);
void outbox_note_symbols(struct db *db, int64_t location);

/* The live MIBs of a process that has said goodbye, as freed at that time. */
void outbox_note_goodbye(struct db *db, int64_t process, int64_t series, int64_t time_ms);

/* All that the processes hold that ran at or after a time, unless such a snapshot waits already. */
void outbox_note_snapshot(struct db *db, int64_t since_ms);

/* Before every commit. The oldest entries beyond max-outbox are dropped. */
void outbox_seal(struct db *db);

/* Gives up an epoch's entries up to a number, and counts their records. */
void outbox_drop(struct db *db, int64_t epoch, int64_t number);

/* Any thread may ask. */
int64_t outbox_epoch(const struct outbox *outbox);
void outbox_renew_epoch(struct outbox *outbox);
