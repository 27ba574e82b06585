/* What the files of the ingest stage share. All of it runs on the loop's thread. */
#pragma once

#include <sys/socket.h>

#include "daemon/ingest/definitions.h"
#include "daemon/ingest/ingest.h"
#include "daemon/store/write/changes.h"

/* Descriptors received ahead of their FILE messages, and files that wait for a valid batch. */
#define MAX_UNCLAIMED_FDS 64
#define MAX_WAITING_FILES 1024

struct ingest {
	struct daemon *daemon;
	struct evconnlistener *listener;
	TAILQ_HEAD(, connection) connections; /* the one that has waited longest first */
	struct catalog catalog;
	int64_t descriptor_budget;
	struct buf input;		 /* of the read in progress */
	struct received_record *records; /* of the batch being read; the rest are zeros */
	size_t record_count;

	struct spool *spool;

	/* processes.c */
	struct db db;
	char boot_id[BOOT_ID_SIZE];
	struct table watched;
	struct event *sweep_timer;

	/* commit.c */
	struct changes filling, writing;
	struct writer_job job;
	bool is_writing, paused, draining, stopping;
	uint64_t commits_started, commits_done;
	int64_t last_commit_ms, spacing_ms, retry_ms;
	bool hurry;
	struct event *commit_timer, *written, *barrier;
};

/* What one connection has defined. */
struct session {
	struct series *series;
	struct process *process; /* NULL for an import */
	struct wire_schema schema;
	struct definitions modules, stacks;
	struct buf unclaimed_fds, waiting_files;
};

struct connection {
	struct ingest *ingest;
	TAILQ_ENTRY(connection) link;
	int fd;
	struct ucred peer;
	struct user *user;
	int64_t bytes, descriptors; /* counted towards the user's */
	struct event *readable, *writable;
	struct buf input, output; /* `input` is the start of a message that is not whole yet */
	bool needs_drain;
	struct session session;
	int64_t acknowledged;
	/* SYNCs not yet placed behind a commit, and those that wait for commit `sync_commit`. */
	uint64_t syncs_asked, syncs_waiting, sync_commit;
};

/* connection.c */
/* `peer` is NULL to ask the socket. */
void connection_open(struct ingest *ingest, int fd, const struct ucred *peer);
void connection_close(struct connection *connection);

/* Reads all that the peer has sent so far. This may close the connection. */
void connection_drain(struct connection *connection);

/* Sends the acknowledgements and other replies that are due. */
void connection_reply(struct connection *connection);

/* session.c; session_handle returns NULL, or why the connection must close. */
void session_init(struct session *session);
void session_free(struct ingest *ingest, struct session *session);
size_t session_descriptors(const struct session *session);
const char *session_handle(struct connection *connection, const struct wire_message *message);

/* limits.c */
int64_t limits_descriptor_budget(void);
const char *limits_admit_connection(struct connection *connection);
const char *limits_admit_series(struct ingest *ingest, struct series *series);
bool limits_have_descriptor(struct connection *connection);

/* Brings the user's account up to date with what the connection holds. */
void limits_account(struct connection *connection);
void limits_close_account(struct connection *connection);

/* Only a connection that has just added to its user's memory is closed for it. */
const char *limits_check_memory(struct connection *connection, int64_t bytes_before);

/* imports.c: merges the records just read, or queues the reason why not. */
const char *imports_merge(struct connection *connection, const struct wire_batch *batch);

/* spool.c: both do nothing without a spool directory. */
int spool_start(struct ingest *ingest, struct problem *problem);
void spool_stop(struct ingest *ingest);

/* processes.c */
const char *series_of(struct ingest *ingest, const struct wire_hello *hello, uid_t uid,
		      struct series **series);
int processes_start(struct ingest *ingest, struct problem *problem);
void processes_stop(struct ingest *ingest);
const char *processes_connect(struct ingest *ingest, const struct wire_hello *hello,
			      const struct ucred *peer, struct process **process);
void processes_disconnect(struct ingest *ingest, struct process *process);
void processes_note_batch(struct ingest *ingest, struct process *process,
			  const struct wire_batch *batch);

/* Ends the processes that are gone. */
void processes_sweep(struct ingest *ingest);

/* commit.c */
bool commit_start(struct ingest *ingest);

/* Commits what is left, and returns whether that worked. */
bool commit_stop(struct ingest *ingest);
void commit_free(struct ingest *ingest);

/* `filling` has changed. */
void commit_soon(struct ingest *ingest);

/*
 * ingest.c: takes in every connection that waits, and all that has been sent. False if reading was
 * paused first; the next call then goes on where this one stopped.
 */
bool ingest_drain(struct ingest *ingest);
