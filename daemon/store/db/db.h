/*
 * One SQLite connection, for one thread. The first error sticks and turns every later statement
 * into nothing, so a caller checks once, and no statement can run on after a rollback.
 */
#pragma once

#include <sqlite3.h>

#include "proto/base/buf.h"
#include "proto/base/problem.h"
#include "proto/base/table.h"
#include "proto/model/memory_kind.h"

/* A series whose new stacks found no room under max-contexts, and how many they were. */
struct shortage {
	int64_t key; /* the series' row */
	int64_t stacks;
};

struct db {
	sqlite3 *handle;
	struct table statements;
	struct outbox *outbox;	       /* the writer's, on a host that forwards */
	struct unsent *unsent;	       /* the writer's, with ClickHouse */
	struct buf *changed_rows;      /* with `unsent`: of struct row_key */
	struct buf level_changes;      /* the writer's; see write/levels.h */
	struct found_pack *found_pack; /* see packs_find */
	struct table *shortages;       /* the writer's: of struct shortage */
	/* The writer raises it whenever row ids that were remembered may have become wrong. */
	uint64_t generation;
	enum memory_kind memory; /* whose tables of figures a statement means; see twins.h */
	bool lacks_idle;	 /* no series has idle time, so FOREACH_MEMORY skips those twins */
	bool never_waits;	 /* its reads do not wait for the log to start over; see wal.h */
	bool is_foreign;	 /* the file is not the daemon's own; see profile_file.h */
	bool is_scratch;	 /* the file goes when the daemon does, so nothing is synced */
	bool has_entered;
	int error; /* an SQLite result code */
	char message[256];
};

int db_open(struct db *db, const char *path, bool writable, struct problem *problem);
void db_close(struct db *db);

/* Whether SQLite has reported a damaged file on any connection of this process. */
bool db_has_found_damage(void);

void db_fail(struct db *db, int error, const char *message);
void db_out_of_memory(struct db *db);

/* Passes on a pointer just allocated, and fails the connection if it is NULL. */
void *db_allocated(struct db *db, void *pointer);

/*
 * A statement ready to step, or NULL after an error. `sql` must be a constant: its address is the
 * key to the cache. Each letter of `types` binds one argument, which must outlive the steps:
 * i int64_t; u int64_t, NULL if UNKNOWN; t text or NULL; b struct slice.
 */
sqlite3_stmt *db_query(struct db *db, const char *sql, const char *types, ...);

/* True for each row. At the end the statement is reset; to leave early, reset it yourself. */
bool db_step(struct db *db, sqlite3_stmt *statement);

/* The first column of the first row, or `otherwise`. */
int64_t db_integer(struct db *db, sqlite3_stmt *statement, int64_t otherwise);

/* Appends the first column of every row to an array of int64_t. */
void db_integers(struct db *db, sqlite3_stmt *statement, struct buf *values);

#define db_run(db, ...) ((void)db_integer(db, db_query(db, __VA_ARGS__), 0))

/* Several statements, uncached. */
void db_script(struct db *db, const char *sql);

/* Clears an earlier error. A write transaction takes its lock at once. */
void db_begin(struct db *db);

/* Commits, or rolls back after an error. Returns whether it committed. */
bool db_end(struct db *db);

static inline const char *db_text(sqlite3_stmt *statement, int column)
{
	return (const char *)sqlite3_column_text(statement, column);
}

/* A copy of a text column for the caller to free; NULL for NULL. */
char *db_copy_text(struct db *db, sqlite3_stmt *statement, int column);

/* UNKNOWN for NULL. */
int64_t db_optional(sqlite3_stmt *statement, int column);
void db_bind_optional(sqlite3_stmt *statement, int index, int64_t value);
