/*
 * The watch over one process's shared table: when to read it, whether the process is gone, and the
 * receipt. It runs on a reader's thread, because a sender can make some of these calls wait.
 */
#pragma once

#include <sys/socket.h>

#include "daemon/ingest/residency_watch.h"
#include "proto/wire/shared_reader.h"

struct table_watch {
	int fd;
	struct ucred peer;
	struct wire_schema schema;
	bool is_kept, is_rollup_kept; /* in systemd's descriptor store */
	_Atomic bool is_announced;    /* the process has asked for a reading */

	struct shared_header header; /* at the last look */
	struct shared_receipt receipt;
	struct buf seen;
	struct peaks_seen peaks_seen;
	int64_t origin_ms;		       /* when the process began */
	int64_t due_ms, repeated_ms, alive_ms; /* these four are on the monotonic clock */
	struct residency_watch residency;
	size_t live_contexts;
	bool has_begun, is_listed, may_have_changed;
	/* The last reading with an ending waits for this commit, or 0. */
	uint64_t commit;
	int64_t commit_edition;
	bool has_ended;
};

/* What the reader's thread tells a visit. */
struct table_visit {
	int64_t now_ms;
	bool checks_end;	 /* look whether the process is gone, even if no reading is due */
	bool reads_all;		 /* as if a reading were due */
	int64_t repeat_after_ms; /* how often to report a table that has not changed */
	uint64_t commits_done;
	/* Has the loop merge messages. Returns false if it refuses them, or sets their commit. */
	bool (*deliver)(struct table_watch *watch, const struct buf *messages, bool is_last,
			uint64_t *commit);
};

enum table_fate {
	TABLE_STAYS,
	TABLE_IS_DONE,
	TABLE_IS_UNREADABLE,
};

/* Checks the descriptor, and appends the table's HELLO. Returns NULL, or what is wrong. */
const char *table_watch_greeting(int fd, struct buf *hello);

enum table_fate table_watch_visit(struct table_watch *watch, const struct table_visit *visit);

/* Tells a process that still runs to offer its table again, and closes the descriptor. */
void table_watch_close(struct table_watch *watch);
