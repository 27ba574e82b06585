#include "daemon/store/db/contexts.h"

#include "daemon/store/db/columns.h"
#include "proto/base/hash.h"

uint64_t contexts_overflow_id(void)
{
	return hash64(&(uint8_t){true}, 1, 0);
}

int64_t contexts_find(struct db *db, int64_t uid, uint64_t id)
{
	static const char sql[] =
		"SELECT id FROM contexts WHERE hash = printf('%016llx', ?) AND uid = ?";

	return db_integer(db, db_query(db, sql, "ii", (int64_t)id, uid), 0);
}

int64_t contexts_insert(struct db *db, int64_t uid, uint64_t id, bool cut, const int64_t *locations,
			size_t depth)
{
	struct buf list = {0};
	const char *text;

	columns_put_list(&list, locations, depth);
	text = buf_text(&list);
	if (list.failed)
		db_out_of_memory(db);
	db_run(db,
	       "INSERT INTO contexts (hash, uid, cut, stack) VALUES (printf('%016llx', ?), ?, ?, ?)",
	       "iiit", (int64_t)id, uid, (int64_t)cut, text);
	buf_free(&list);
	return sqlite3_last_insert_rowid(db->handle);
}

int64_t contexts_overflow_row(struct db *db, int64_t uid)
{
	int64_t row = contexts_find(db, uid, contexts_overflow_id());

	return row ? row : contexts_insert(db, uid, contexts_overflow_id(), true, NULL, 0);
}

int64_t contexts_count(struct db *db, int64_t uid)
{
	return db_integer(db, db_query(db, "SELECT contexts FROM quotas WHERE uid = ?", "i", uid),
			  0);
}
