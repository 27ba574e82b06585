#include "daemon/store/read/lookups.h"

#include <stdlib.h>

#include "proto/model/frame.h"

#define MAX_ADDRESSES_PER_RUN ((int64_t)50000)

void lookups_read_pending(struct db *db, struct pending_module *pending)
{
#define PENDING " FROM locations INDEXED BY pending_locations WHERE module = ? AND pending LIMIT ?"
	sqlite3_stmt *row =
		db_query(db,
			 "SELECT id, uid, build_id, name, path FROM modules"
			 " WHERE EXISTS (SELECT 1 FROM locations INDEXED BY pending_locations"
			 "  WHERE module = modules.id AND pending)"
			 " ORDER BY uid <= ?, uid, id LIMIT 1",
			 "i", pending->uid);

	if (!db_step(db, row))
		return;
	pending->row = sqlite3_column_int64(row, 0);
	pending->uid = sqlite3_column_int64(row, 1);
	pending->build_id = db_copy_text(db, row, 2);
	pending->name = db_copy_text(db, row, 3);
	pending->path = db_copy_text(db, row, 4);
	db_integers(db,
		    db_query(db, "SELECT id" PENDING, "ii", pending->row, MAX_ADDRESSES_PER_RUN),
		    &pending->locations);
	db_integers(
		db,
		db_query(db, "SELECT address" PENDING, "ii", pending->row, MAX_ADDRESSES_PER_RUN),
		&pending->addresses);
}

void lookups_free_pending(struct pending_module *pending)
{
	free(pending->build_id);
	free(pending->name);
	free(pending->path);
	buf_free(&pending->locations);
	buf_free(&pending->addresses);
}

void lookups_read_lacking(struct db *db, int64_t servers, int64_t now_ms,
			  struct lacking_module *module)
{
	sqlite3_stmt *row = db_query(
		db,
		"SELECT build_id, name, lacks FROM modules"
		" WHERE lacks IS NOT NULL AND (asked_of != ? OR ask_again_ms <= ?) AND EXISTS"
		" (SELECT 1 FROM locations WHERE module = modules.id AND quality < ? AND NOT pending)"
		" ORDER BY ask_again_ms, id DESC LIMIT 1",
		"iii", servers, now_ms, (int64_t)QUALITY_DEBUG_INFO);

	while (db_step(db, row))
		*module =
			(struct lacking_module){db_copy_text(db, row, 0), db_copy_text(db, row, 1),
						db_copy_text(db, row, 2)};
}

void lookups_free_lacking(struct lacking_module *module)
{
	free(module->build_id);
	free(module->name);
	free(module->lacks);
}

bool lookups_have_module(struct db *db, const char *build_id, int64_t uid)
{
	static const char sql[] =
		"SELECT 1 FROM modules WHERE build_id = ?1 AND (?2 IS NULL OR uid = ?2)";

	return db_integer(db, db_query(db, sql, "tu", build_id, uid), 0);
}

struct lookup_progress lookups_progress(struct db *db, const char *build_id)
{
	sqlite3_stmt *row = db_query(
		db,
		"SELECT count(*), count(*) FILTER (WHERE quality > 0), count(*) FILTER (WHERE pending)"
		" FROM modules JOIN locations ON module = modules.id WHERE build_id = ?",
		"t", build_id);
	struct lookup_progress progress = {0};

	while (db_step(db, row))
		progress = (struct lookup_progress){db_optional(row, 0), db_optional(row, 1),
						    db_optional(row, 2)};
	return progress;
}
