#include "daemon/store/db/profile_file.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "daemon/core/directories.h"
#include "daemon/store/db/migrate.h"
#include "proto/base/compressed.h"
#include "proto/formats/database.h"
#include "proto/transport/mapping.h"

#define STEPS_BETWEEN_CHECKS 100000
#define MAX_VALUE_BYTES (64 << 20)
#define MAX_STATEMENT_BYTES 100000
#define WHAT_TO_GIVE "give a file that 'memprofctl run -o' or 'memprofctl backup' has written"

static int refuse(struct problem *problem, const char *cause, const char *hint)
{
	problem_describe(problem, "%s", cause);
	problem_hint(problem, "%s", hint);
	return -ENOEXEC;
}

/* These follow https://sqlite.org/security.html. */
static void distrust(struct db *db)
{
	db->is_foreign = true;
	sqlite3_db_config(db->handle, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
	sqlite3_db_config(db->handle, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
	sqlite3_db_config(db->handle, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
	sqlite3_db_config(db->handle, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
	sqlite3_limit(db->handle, SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES);
	sqlite3_limit(db->handle, SQLITE_LIMIT_SQL_LENGTH, MAX_STATEMENT_BYTES);
	db_script(db, "PRAGMA cell_size_check = ON; PRAGMA mmap_size = 0");
}

int profile_file_open(struct db *db, const struct profile_file *file, struct problem *problem)
{
	struct buf uri = {0};
	int rc;

	buf_put_text(&uri, "file:");
	for (const char *character = file->path; *character; character++)
		buf_printf(&uri, isalnum((uint8_t)*character) ? "%c" : "%%%02X",
			   (uint8_t)*character);
	buf_put_text(&uri, "?immutable=1");
	rc = db_open(db, buf_text(&uri), false, problem);
	if (rc == 0 && uri.failed)
		db_out_of_memory(db);
	if (rc == 0)
		distrust(db);
	buf_free(&uri);
	return rc;
}

static int write_copy(struct profile_file *file, const char *scratch, struct slice content,
		      struct problem *problem)
{
	FILE *copy = fopen(scratch, "we");
	bool is_whole = copy && fwrite(content.data, content.size, 1, copy) == 1;

	if (copy && fclose(copy) == 0 && is_whole && path_format(file->path, "%s", scratch))
		return 0;
	return problem_set(problem, -EIO, "cannot make a copy in %.300s: %s", scratch,
			   strerror(errno));
}

/* Looks at the first bytes, and sets `version` to that of the schema. */
static int take_content(struct profile_file *file, const char *scratch, struct slice content,
			int64_t max_unpacked, int64_t *version, struct problem *problem)
{
	bool is_packed = compressed_is_in(content);
	struct buf unpacked = {0};
	int rc = 0;

	if (is_packed) {
		if (compressed_read(&unpacked, content, (size_t)max_unpacked, problem) < 0) {
			problem_hint(problem, "copy it again, or unpack it first");
			rc = -ENOEXEC;
		}
		content = (struct slice){unpacked.data, unpacked.size};
	}
	if (rc == 0 && !database_is_in(content))
		rc = refuse(problem, content.size ? "it is not a file of memprofd" : "it is empty",
			    WHAT_TO_GIVE "; 'memprofctl import' takes other profiles");
	if (rc == 0 && (*version = database_version(content)) > migrate_latest_version())
		rc = refuse(problem, "a newer release of memprofd wrote it",
			    "read it with that release");
	if (rc == 0 && (is_packed || *version < migrate_latest_version()))
		rc = write_copy(file, scratch, content, problem);
	buf_free(&unpacked);
	return rc;
}

static int take_file(struct profile_file *file, const char *path, const char *scratch,
		     int64_t max_unpacked, int64_t *version, struct problem *problem)
{
	char log[PATH_MAX];
	struct slice content;
	struct stat status;
	int fd, rc;

	if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
		return refuse(problem, "it is not a regular file", WHAT_TO_GIVE);
	if (!realpath(path, file->path) || (fd = mapping_open(file->path)) < 0)
		return refuse(problem, strerror(errno), WHAT_TO_GIVE);
	content = mapping_of(fd);
	close(fd);
	if (path_format(log, "%s-wal", file->path) && stat(log, &status) == 0 && status.st_size)
		rc = refuse(problem, "it is a database in use: part of it is in its -wal file",
			    "ask its daemon, or copy it with 'memprofctl backup'");
	else
		rc = take_content(file, scratch, content, max_unpacked, version, problem);
	mapping_free(content);
	return rc;
}

static int close_checked(struct db *db, struct problem *problem)
{
	int rc = 0;

	if (db->error == SQLITE_NOMEM || db->error == SQLITE_FULL || db->error == SQLITE_IOERR) {
		rc = problem_set(problem, -EIO, "%s", db->message);
	} else if (db->error) {
		rc = problem_set(problem, -ENOEXEC, "it is damaged or has been changed (%s)",
				 db->message);
		problem_hint(problem, "copy it again from where it was made, or make it again");
	}
	db_close(db);
	return rc;
}

/* The file's own triggers stay off, so only this release's SQL runs. */
static int upgrade(const struct profile_file *file, int64_t version, struct problem *problem)
{
	struct db db;
	int rc = db_open(&db, file->path, true, problem);

	if (rc < 0)
		return rc;
	distrust(&db);
	db_script(&db, "PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY");
	if (!db.error)
		migrate_from(&db, version);
	return close_checked(&db, problem);
}

static int64_t read_end_ms(struct db *db)
{
	static const char sql[] =
		"SELECT max(last) + 1 FROM ("
		"SELECT max(max(reported_ms, coalesce(ended_ms, 0))) AS last FROM processes"
		" UNION ALL SELECT max(time_ms) FROM imports"
		" UNION ALL SELECT max(contact_ms) FROM hosts)";

	return db_integer(db, db_query(db, sql, ""), 0);
}

int profile_file_prepare(struct profile_file *file, const char *path, const char *scratch,
			 int64_t max_unpacked, int (*is_cancelled)(void *), void *argument,
			 struct problem *problem)
{
	int64_t version = 0;
	struct db db;
	int rc = take_file(file, path, scratch, max_unpacked, &version, problem);

	if (rc < 0 || (rc = profile_file_open(&db, file, problem)) < 0)
		return rc;
	sqlite3_progress_handler(db.handle, STEPS_BETWEEN_CHECKS, is_cancelled, argument);
	profile_check_schema(&db, version);
	if (!db.error && version < migrate_latest_version()) {
		db_close(&db);
		if ((rc = upgrade(file, version, problem)) < 0 ||
		    (rc = profile_file_open(&db, file, problem)) < 0)
			return rc;
		sqlite3_progress_handler(db.handle, STEPS_BETWEEN_CHECKS, is_cancelled, argument);
	}
	profile_check_values(&db);
	file->end_ms = read_end_ms(&db);
	return close_checked(&db, problem);
}
