/* Stores what hosts have sent, many requests in one transaction, on the writer's thread. */
#pragma once

#include <sys/queue.h>

#include "daemon/store/db/db.h"
#include "daemon/store/db/resolutions.h"
#include "proto/fleet/batch.h"

/* One request, checked and decoded, and what came of it. */
struct host_request {
	TAILQ_ENTRY(host_request) link;
	struct exchange *exchange;
	struct buf inflated;
	struct slice content;

	bool is_batch;
	struct batch_header header;
	struct delta delta;

	struct buf numbers; /* int64_t: the numbers given to the defined contexts */
	bool is_stale;	    /* the batch uses numbers that no longer hold */
	bool is_stored;
	int64_t stored, digest, resync_ms;
};

TAILQ_HEAD(host_requests, host_request);

struct forwarded {
	struct host_requests requests;
	bool added_locations;

	/* The rest lasts for the transaction. */
	struct db *db;
	int64_t now_ms;
	struct resolution resolutions[RESOLUTION_IDS];
	struct table contexts;			   /* what their numbers mean */
	struct buf summed_rows[MEMORY_KIND_COUNT]; /* struct row_change */
	struct table summed_changes;		   /* of live levels */
};

/* A writer_function. */
void forwarded_write(struct db *db, void *forwarded);

/* For a writer job: the processes of hosts that have been silent since then are lost. */
struct silence {
	int64_t since_ms, forget_before_ms;
};

void forwarded_write_silence(struct db *db, void *silence);

/* The rest is for the files forwarded_*.c. */

/* A host's series, and the one that sums it with those of other hosts and labels. */
struct series_rows {
	int64_t own, summed;
};

/* forwarded_hosts.c: notes the contact. Returns the host's row if the batch is new, else 0. */
int64_t forwarded_admit(struct forwarded *forwarded, struct host_request *request);

/* forwarded_definitions.c */
void forwarded_define(struct forwarded *forwarded, struct host_request *request);

/* forwarded_live.c. `series` has the rows of the delta's series. */
void forwarded_live_begin(struct forwarded *forwarded);
void forwarded_processes(struct forwarded *forwarded, const struct delta *delta,
			 const struct series_rows *series, int64_t host);
void forwarded_lose_process(struct forwarded *forwarded, int64_t process, int64_t summed_series,
			    int64_t ended_ms);
void forwarded_live_end(struct forwarded *forwarded);
