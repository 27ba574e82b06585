/* The rows of series and processes, whether their senders are local or on another host. */
#pragma once

#include "daemon/store/db/db.h"
#include "proto/model/process.h"
#include "proto/model/stats.h"

/* 0 if the series has no row. */
int64_t series_find_row(struct db *db, const struct series *series);
int64_t series_make_row(struct db *db, const struct series *series);

/* How many local series the user has. */
int64_t series_count_rows(struct db *db, int64_t uid);

/* Where a process ran: on a host that forwards it, or else in one boot of this machine. */
struct process_place {
	int64_t host; /* a row, or UNKNOWN */
	const char *boot_id;
	int64_t start_ticks;
};

/* Inserts or updates the process's row, and returns it. `stats` may be NULL. */
int64_t process_write_row(struct db *db, const struct process *process, int64_t series,
			  struct process_place place, const struct stats *stats);

static inline struct slice process_token(const struct process *process)
{
	return (struct slice){process->token, sizeof process->token};
}
