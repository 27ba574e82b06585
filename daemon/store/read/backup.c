#include "daemon/store/read/backup.h"

#include <errno.h>

#include "daemon/store/db/db.h"

#define STEPS_BETWEEN_CHECKS 1000

static int is_cancelled(void *cancelled)
{
	return *(const _Atomic bool *)cancelled;
}

int backup_copy(const char *from, const char *to, const _Atomic bool *cancelled,
		struct problem *problem)
{
	struct db db;
	int rc = db_open(&db, from, false, problem);

	if (rc < 0)
		return rc;
	sqlite3_progress_handler(db.handle, STEPS_BETWEEN_CHECKS, is_cancelled, (void *)cancelled);
	db_script(&db, "PRAGMA synchronous = OFF");
	db_run(&db, "VACUUM INTO ?", "t", to);
	if (db.error) {
		rc = problem_set(problem, -EIO, "cannot copy the database: %s", db.message);
		problem_hint(problem, "the state directory needs room for a second copy");
	}
	db_close(&db);
	return rc;
}
