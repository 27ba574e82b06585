/* Stores what hosts have sent, many requests in one transaction, on the writer's thread. */
#pragma once

#include <sys/queue.h>

#include "daemon/store/db/db.h"
#include "daemon/store/db/resolutions.h"
#include "proto/fleet/batch.h"

/* One request, checked and decoded, and what came of it. */
struct parcel {
	TAILQ_ENTRY(parcel) link;
	struct exchange *exchange;
	struct buf inflated;
	struct slice content;

	bool is_batch;
	struct batch_header header;
	struct delta delta;

	struct buf numbers; /* int64_t: of the contexts that definitions have */
	bool is_stale;	    /* the batch uses numbers that no longer hold */
	bool is_stored;
	int64_t stored, digest, resync_ms;
};

TAILQ_HEAD(parcels, parcel);

struct intake {
	struct parcels parcels;
	bool added_locations;

	/* The rest lasts for the transaction. */
	struct db *db;
	int64_t now_ms;
	struct resolution resolutions[RESOLUTION_IDS];
	struct table contexts;	     /* what their numbers mean */
	struct buf summed_rows;	     /* struct window_row */
	struct table summed_changes; /* of live levels */
};

/* A writer_function. */
void intake_write(struct db *db, uint64_t epoch, void *intake);

/* For a writer job: the processes of hosts that have been silent since then are lost. */
struct silence {
	int64_t since_ms, forget_before_ms;
};

void intake_write_silence(struct db *db, uint64_t epoch, void *silence);

/* The rest is for the files of the intake. */

/* A host's series, and the one that sums it with those of other hosts and labels. */
struct series_rows {
	int64_t own, summed;
};

struct series_rows intake_series(struct intake *intake, const struct delta_series *series);

/* intake_hosts.c: notes the contact. Returns the host's row if the batch is new, else 0. */
int64_t intake_admit(struct intake *intake, struct parcel *parcel);

/* intake_definitions.c */
void intake_define(struct intake *intake, struct parcel *parcel);

/* intake_live.c. `series` has the rows of the delta's series. */
void intake_live_begin(struct intake *intake);
void intake_processes(struct intake *intake, const struct delta *delta,
		      const struct series_rows *series, int64_t host);
void intake_lose_process(struct intake *intake, int64_t process, int64_t summed_series,
			 int64_t ended_ms);
void intake_live_end(struct intake *intake);
