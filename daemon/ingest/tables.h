/*
 * The shared tables that processes have offered. Each is a sender without a socket: its reader
 * turns it into messages, and a session of its own merges those like any others.
 */
#pragma once

#include "daemon/ingest/state.h"

/* False without memory. */
bool tables_start(struct ingest *ingest);
void tables_stop(struct ingest *ingest);

/* Takes up the tables that systemd has kept. */
void tables_recover(struct ingest *ingest);

/* Takes over the descriptor. Returns NULL, or why the table is refused. */
const char *tables_adopt(struct ingest *ingest, int fd, const struct ucred *peer);

/* Has the process's table read now. */
void tables_hurry(struct ingest *ingest, const struct process_item *process);

/*
 * Asks every reader for the tables of the processes that have ended; with `reads_all`, for the
 * running ones too. Returns the number of that round. The barrier is activated as they finish.
 */
uint64_t tables_ask(struct ingest *ingest, bool reads_all);

/* `uid` is one user, or UNKNOWN for all. */
bool tables_have_done(struct ingest *ingest, uint64_t round, int64_t uid);

/*
 * Merges what the readers have delivered, unless reading is paused. Returns whether there was any.
 */
bool tables_merge(struct ingest *ingest);

void tables_note_commit(struct ingest *ingest);

/* Takes over a descriptor of smaps_rollup for the process's latest table. `process` may be NULL. */
void tables_adopt_rollup(struct ingest *ingest, const struct process_item *process, int fd);
