#include "daemon/store/read/fleet_state.h"

struct backlog fleet_read_backlog(struct db *db)
{
	sqlite3_stmt *row = db_query(
		db, "SELECT (SELECT count(*) FROM outbox), bytes, dropped_records FROM origin", "");
	struct backlog backlog = {0};

	while (db_step(db, row))
		backlog = (struct backlog){db_optional(row, 0), db_optional(row, 1),
					   db_optional(row, 2)};
	return backlog;
}

bool fleet_has_overdue_hosts(struct db *db, int64_t silent_since_ms, int64_t forget_before_ms)
{
	sqlite3_stmt *row = db_query(
		db,
		"SELECT 1 FROM hosts WHERE NOT silent AND contact_ms < ?1 OR contact_ms < ?2"
		" UNION ALL SELECT 1 FROM epochs WHERE contact_ms < ?2",
		"ii", silent_since_ms, forget_before_ms);

	return db_integer(db, row, 0);
}
