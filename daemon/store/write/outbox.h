/*
 * A host's outbox. It collects what a transaction adds, and stores that in the same transaction as
 * numbered entries for the collector. These functions run on the writer's thread, and do nothing
 * unless the daemon forwards.
 */
#pragma once

#include "daemon/core/config.h"
#include "daemon/store/db/db.h"
#include "daemon/store/db/outbox_entry.h"
#include "proto/model/record.h"
#include "proto/model/residency.h"

struct outbox *outbox_new(const struct config *config);
void outbox_free(struct outbox *outbox);

/* Call this in the first transaction. It gives the database its origin id. */
void outbox_prepare(struct db *db);

/* Each takes the ids of rows that are stored already. */
void outbox_note_process(struct db *db, int64_t process);
void outbox_note_window(struct db *db, int64_t series, int64_t time_ms, int64_t context,
			const struct tally *allocated, const struct mib *freed);
void outbox_note_checks(struct db *db, int64_t series, int64_t time_ms, int64_t context,
			const struct checks *checks);
void outbox_note_live(struct db *db, int64_t process, int64_t time_ms, int64_t context,
		      const struct tally *live, const struct mib *held);
void outbox_note_peak(struct db *db, int64_t process, int64_t context, const struct peak *peak);
void outbox_note_residency(struct db *db, int64_t process, int64_t time_ms,
			   const struct residency *residency);
void outbox_note_symbols(struct db *db, int64_t location);

/* Notes the live MIBs of a process that has exited, as blocks freed at that time. */
void outbox_note_goodbye(struct db *db, int64_t process, int64_t series, int64_t time_ms);

/* Call this before every commit. Beyond max-outbox, it drops the oldest entries. */
void outbox_seal(struct db *db);

/* The collector's answer to a batch. */
struct outbox_receipt {
	int64_t incarnation;	/* of the batch */
	int64_t stored, digest; /* of the last entry of that incarnation that the collector has */
	int64_t resync_ms;	/* from when on it wants a snapshot; or UNKNOWN */
	bool found_clone;	/* set by outbox_take_receipt */
};

/* Removes the entries that the collector has, and adds the snapshot that it wants. */
void outbox_take_receipt(struct db *db, struct outbox_receipt *receipt);

/* Drops an incarnation's entries up to a number, and counts their records as lost. */
void outbox_drop(struct db *db, int64_t incarnation, int64_t number);

/*
 * The random id of this start of the daemon; the SQL tables call it `epoch`. Any thread may ask.
 */
int64_t outbox_incarnation(const struct outbox *outbox);
