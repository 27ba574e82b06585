#include "daemon/store/db/migrate.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "daemon/core/embedded.h"
#include "daemon/core/log.h"
#include "daemon/store/db/clean_stop.h"
#include "daemon/store/db/pack_contexts.h"
#include "daemon/store/db/pack_schema.h"
#include "daemon/store/db/row_array.h"
#include "daemon/store/db/twins.h"
#include "proto/formats/database.h"

int64_t migrate_latest_version(void)
{
	int64_t count = 0;

	while (embedded_migrations[count].name)
		count++;
	return count;
}

static int refuse(struct db *db, const char *path, struct problem *problem)
{
	problem_describe(problem, "cannot use %s: %s", path, db->message);
	if (db->error == SQLITE_NOTADB || db->error == SQLITE_CORRUPT)
		problem_hint(problem, "restore a backup, or move the file away to start afresh");
	else if (db->error == SQLITE_MISMATCH)
		problem_hint(problem, "run the newer memprofd, or pass another --state-dir");
	else
		problem_hint(problem, "check the disk's free space and the file's permissions");
	return -EIO;
}

void migrate_check_for_damage(struct db *db, const char *pragma)
{
	sqlite3_stmt *row = db_query(db, pragma, "");
	char message[sizeof db->message];
	const char *finding;

	while (db_step(db, row)) {
		if (!(finding = db_allocated(db, (void *)db_text(row, 0))) ||
		    strcmp(finding, "ok") == 0)
			continue;
		if (strchr(finding, '\n'))
			finding = strchr(finding, '\n') + 1;
		snprintf(message, sizeof message, "it is damaged (%.200s)", finding);
		db_fail(db, SQLITE_CORRUPT, message);
	}
}

void migrate_create_tables(struct db *db, int64_t from_version, int64_t to_version)
{
	for (int64_t version = from_version; version < to_version; version++)
		db_script(db, embedded_migrations[version].content);
	if (to_version >= FIRST_VERSION_WITH_TWINS)
		twins_create(db, to_version);
	if (from_version < FIRST_VERSION_WITH_PACKS && to_version >= FIRST_VERSION_WITH_PACKS)
		pack_schema_move_rows(db);
}

void migrate_from(struct db *db, int64_t version)
{
	char stamp[128];

	db_begin(db);
	migrate_create_tables(db, version, migrate_latest_version());
	pack_schema_create_views(db);
	db_script(db, embedded_views[0].content);
	snprintf(stamp, sizeof stamp, "PRAGMA application_id = %d; PRAGMA user_version = %" PRId64,
		 DATABASE_APPLICATION_ID, migrate_latest_version());
	db_script(db, stamp);
	db_end(db);
}

int migrate(struct db *db, const char *path, struct problem *problem)
{
	int64_t version, application;
	bool was_clean = clean_stop_take(path), empty;

	/* Closing would otherwise write the log of a refused database into it. */
	sqlite3_db_config(db->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
	/*
	 * Keeping the -wal and -shm files lets the database be opened on a full disk, or read-only.
	 */
	sqlite3_file_control(db->handle, "main", SQLITE_FCNTL_PERSIST_WAL, &(int){1});
	version = db_integer(db, db_query(db, "PRAGMA user_version", ""), 0);
	application = db_integer(db, db_query(db, "PRAGMA application_id", ""), 0);
	empty = !db_integer(db, db_query(db, "SELECT count(*) FROM sqlite_schema", ""), 0);
	if (version < 0 || (application != DATABASE_APPLICATION_ID && (!empty || version)))
		db_fail(db, SQLITE_NOTADB, "it is not a memprofd database");
	if (version > migrate_latest_version())
		db_fail(db, SQLITE_MISMATCH, "a newer release of memprofd wrote it");
	if (!was_clean)
		migrate_check_for_damage(db, "PRAGMA quick_check(1)");
	row_array_register(db);
	pack_contexts_register(db);
	if (empty)
		db_script(db, "PRAGMA auto_vacuum = INCREMENTAL");
	/* FULL, because a sender forgets a batch once it is acknowledged. */
	db_script(db, db->is_scratch ? "PRAGMA synchronous = OFF" : "PRAGMA synchronous = FULL");
	db_script(db, "PRAGMA journal_mode = WAL;"
		      "PRAGMA journal_size_limit = 33554432; PRAGMA secure_delete = OFF;"
		      "PRAGMA cache_size = -8192");
	if (!db->error && version < migrate_latest_version())
		migrate_from(db, version);
	if (db->error)
		return refuse(db, path, problem);
	if (!was_clean && !empty)
		log_line("checked the database, which is not as a clean stop left it: no damage");
	sqlite3_db_config(db->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
	return 0;
}
