/* A process's identity and state, across connections and restarts of the daemon. */
#pragma once

#include "daemon/ingest/state.h"

/* `recover` may connect processes, before the stored ones are checked for being gone. */
int processes_start(struct ingest *ingest, void (*recover)(struct ingest *ingest),
		    struct problem *problem);
void processes_stop(struct ingest *ingest);

/* These two return NULL and give the caller a reference, or return why the greeting is refused. */
const char *processes_find_series(struct ingest *ingest, const struct wire_hello *hello, uid_t uid,
				  struct series_item **series);
const char *processes_connect(struct ingest *ingest, const struct wire_hello *hello,
			      const struct ucred *peer, struct process_item **process);
/* Whether its last report is stored. */
bool processes_know_end(const struct process_item *process);
void processes_disconnect(struct ingest *ingest, struct process_item *process);

/* Takes the process's state from a batch that has just been merged. */
void processes_note_batch(struct ingest *ingest, struct process_item *process,
			  const struct wire_batch *batch);

/* The process may have figures in a shared table that this daemon cannot read. */
void processes_note_unread(struct ingest *ingest, struct process_item *process);

/* Marks the processes that are gone as lost. */
void processes_sweep(struct ingest *ingest);

/* The same for a dump. The process counts as running until its dumps stop coming. */
void processes_note_dump(struct ingest *ingest, struct process_item *process, int64_t time_ms,
			 int64_t rank);
