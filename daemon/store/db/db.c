#include "daemon/store/db/db.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "daemon/store/db/twins.h"
#include "daemon/store/db/wal.h"
#include "proto/base/cursor.h"
#include "proto/model/mib.h"

#define BUSY_TIMEOUT_MS 2000

struct cached_statement {
	struct statement_key {
		const char *sql;
		int64_t memory;
	} key;
	sqlite3_stmt *statement;
};

static _Atomic bool found_damage;

bool db_has_found_damage(void)
{
	return found_damage;
}

int db_open(struct db *db, const char *path, bool writable, struct problem *problem)
{
	int flags = writable ? SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE
			     : SQLITE_OPEN_READONLY | SQLITE_OPEN_URI;

	*db = (struct db){.statements = TABLE_OF(struct cached_statement)};
	if (sqlite3_open_v2(path, &db->handle, flags | SQLITE_OPEN_NOMUTEX, NULL) != SQLITE_OK) {
		problem_describe(problem, "cannot open %s: %s", path, sqlite3_errmsg(db->handle));
		problem_hint(problem, "check its permissions, or pass another --state-dir");
		db_close(db);
		return -EIO;
	}
	sqlite3_busy_timeout(db->handle, BUSY_TIMEOUT_MS);
	return 0;
}

void db_close(struct db *db)
{
	TABLE_FOREACH (struct cached_statement, cached, &db->statements)
		sqlite3_finalize(cached->statement);
	table_free(&db->statements);
	buf_free(&db->level_changes);
	free(db->found_pack);
	db->found_pack = NULL;
	sqlite3_close(db->handle);
	db->handle = NULL;
}

void db_fail(struct db *db, int error, const char *message)
{
	if (db->error)
		return;
	if (!db->is_foreign && ((error & 0xff) == SQLITE_CORRUPT || error == SQLITE_NOTADB))
		found_damage = true;
	db->error = error;
	snprintf(db->message, sizeof db->message, "%s", message);
}

void db_out_of_memory(struct db *db)
{
	db_fail(db, SQLITE_NOMEM, "out of memory");
}

void *db_allocated(struct db *db, void *pointer)
{
	if (!pointer)
		db_out_of_memory(db);
	return pointer;
}

static void check(struct db *db, int rc)
{
	if (rc != SQLITE_OK && rc != SQLITE_ROW && rc != SQLITE_DONE)
		db_fail(db, rc, sqlite3_errmsg(db->handle));
}

void db_bind_optional(sqlite3_stmt *statement, int index, int64_t value)
{
	if (value == UNKNOWN)
		sqlite3_bind_null(statement, index);
	else
		sqlite3_bind_int64(statement, index, value);
}

static void bind_all(sqlite3_stmt *statement, const char *types, va_list arguments)
{
	for (int index = 1; *types; index++, types++) {
		if (*types == 't') {
			sqlite3_bind_text(statement, index, va_arg(arguments, const char *), -1,
					  SQLITE_STATIC);
		} else if (*types == 'b') {
			struct slice bytes = va_arg(arguments, struct slice);

			sqlite3_bind_blob64(statement, index, bytes.data, bytes.size,
					    SQLITE_STATIC);
		} else if (*types == 'u') {
			db_bind_optional(statement, index, va_arg(arguments, int64_t));
		} else {
			sqlite3_bind_int64(statement, index, va_arg(arguments, int64_t));
		}
	}
}

static void prepare(struct db *db, const char *sql, sqlite3_stmt **statement)
{
	struct buf twin = {0};

	if (db->memory != MEMORY_HEAP) {
		twins_put_sql(&twin, sql, db->memory);
		sql = buf_text(&twin);
	}
	if (twin.failed)
		db_out_of_memory(db);
	else
		check(db, sqlite3_prepare_v3(db->handle, sql, -1, SQLITE_PREPARE_PERSISTENT,
					     statement, NULL));
	buf_free(&twin);
}

sqlite3_stmt *db_query(struct db *db, const char *sql, const char *types, ...)
{
	struct statement_key key = {sql, db->memory};
	struct cached_statement *cached;
	va_list arguments;

	if (db->error || !(cached = db_allocated(db, table_insert(&db->statements, &key, NULL))))
		return NULL;
	if (!cached->statement)
		prepare(db, sql, &cached->statement);
	if (db->error)
		return NULL;
	sqlite3_reset(cached->statement);
	va_start(arguments, types);
	bind_all(cached->statement, types, arguments);
	va_end(arguments);
	return cached->statement;
}

bool db_step(struct db *db, sqlite3_stmt *statement)
{
	int rc = db->error ? SQLITE_DONE : sqlite3_step(statement);

	if (rc == SQLITE_ROW)
		return true;
	check(db, rc);
	sqlite3_reset(statement);
	return false;
}

int64_t db_integer(struct db *db, sqlite3_stmt *statement, int64_t otherwise)
{
	if (!db_step(db, statement))
		return otherwise;
	if (sqlite3_column_type(statement, 0) != SQLITE_NULL)
		otherwise = sqlite3_column_int64(statement, 0);
	check(db, sqlite3_reset(statement));
	return otherwise;
}

void db_integers(struct db *db, sqlite3_stmt *statement, struct buf *values)
{
	while (db_step(db, statement))
		if (!buf_push(values, &(int64_t){sqlite3_column_int64(statement, 0)},
			      sizeof(int64_t)))
			db_out_of_memory(db);
}

void db_script(struct db *db, const char *sql)
{
	if (!db->error)
		check(db, sqlite3_exec(db->handle, sql, NULL, NULL, NULL));
}

/* A rollback can fail for lack of memory, so the next transaction tries it again. */
static void roll_back(struct db *db)
{
	if (!sqlite3_get_autocommit(db->handle))
		sqlite3_exec(db->handle, "ROLLBACK", NULL, NULL, NULL);
}

void db_begin(struct db *db)
{
	bool reads_only = sqlite3_db_readonly(db->handle, "main");

	db->error = 0;
	db->memory = MEMORY_HEAP;
	if (reads_only && !db->never_waits && !db->has_entered) {
		wal_enter();
		db->has_entered = true;
	}
	roll_back(db);
	db_run(db, reads_only ? "BEGIN" : "BEGIN IMMEDIATE", "");
}

bool db_end(struct db *db)
{
	/* An unfinished statement would keep its snapshot, which stops the WAL from shrinking. */
	TABLE_FOREACH (struct cached_statement, cached, &db->statements)
		sqlite3_reset(cached->statement);
	free(db->found_pack);
	db->found_pack = NULL;
	db_run(db, "COMMIT", "");
	roll_back(db);
	if (db->has_entered)
		wal_leave();
	db->has_entered = false;
	return !db->error;
}

char *db_copy_text(struct db *db, sqlite3_stmt *statement, int column)
{
	const char *text;

	if (sqlite3_column_type(statement, column) == SQLITE_NULL)
		return NULL;
	text = db_text(statement, column);
	return db_allocated(db, text ? strdup(text) : NULL);
}

int64_t db_optional(sqlite3_stmt *statement, int column)
{
	int64_t value = sqlite3_column_int64(statement, column);

	return value || sqlite3_column_type(statement, column) != SQLITE_NULL ? value : UNKNOWN;
}
