/*
 * The state of the ingest stage, which only the loop's thread touches. Each file calls only those
 * before it in this order: commit, limits, processes, imports, dumps, session, tables (with the
 * table_ files), connection, spool, ingest.
 */
#pragma once

#include <sys/socket.h>

#include "daemon/core/daemon.h"
#include "daemon/store/write/changes.h"
#include "daemon/store/writer.h"
#include "daemon/symbols/symbolizer.h"

struct ingest {
	struct daemon *daemon;
	struct catalog catalog;
	struct db db; /* for reading */
	bool stopping;

	/* commit.c */
	struct changes filling, writing;
	struct writer_job job;
	bool is_writing, paused, hurry;
	uint64_t commits_started, commits_done;
	int64_t last_commit_ms, spacing_ms, retry_ms;
	struct event *commit_timer, *written;
	void (*on_pause_change)(struct ingest *ingest);
	void (*on_commit)(struct ingest *ingest);

	/* limits.c */
	int64_t descriptor_budget;

	/* processes.c */
	char boot_id[BOOT_ID_SIZE];
	struct table watched;
	struct event *sweep_timer;

	/* session.c: the batch that is being read. The records past the count are zeros. */
	struct received_record *records;
	size_t record_count;

	/* tables.c */
	LIST_HEAD(, table_owner) table_owners;
	struct event *table_news;
	uint64_t table_rounds;

	/* connection.c */
	TAILQ_HEAD(, connection) connections; /* the one that has waited longest first */
	struct buf input;		      /* of the read in progress */

	/* ingest.c */
	struct evconnlistener *listener;
	struct spool *spool;
	struct event *barrier; /* answers SYNC */
	struct event *sign_timer;
	bool draining, syncs_await_tables;
};
