#include "daemon/store/db/evictions.h"

void evictions_note(struct db *db, const struct eviction *eviction)
{
	db_run(db,
	       "INSERT INTO evictions (service, uid, kind, build_id, before_ms)"
	       " VALUES (?, ?, ?, ?, ?5) ON CONFLICT DO UPDATE SET before_ms = max(before_ms, ?5)",
	       "tiiti", eviction->service.name, eviction->service.uid, eviction->kind,
	       eviction->build_id, eviction->before_ms);
}

void evictions_forget_if_empty(struct db *db, struct service service)
{
	db_run(db,
	       "DELETE FROM evictions WHERE service = ?1 AND uid = ?2 AND NOT EXISTS (SELECT 1 FROM window_packs"
	       " WHERE resolution = 2 AND series IN (SELECT id FROM series WHERE service = ?1 AND uid = ?2))",
	       "ti", service.name, service.uid);
}

void evictions_read(struct db *db, eviction_visitor *visit, void *argument)
{
	sqlite3_stmt *row =
		db_query(db, "SELECT service, uid, kind, build_id, before_ms FROM evictions", "");

	while (db_step(db, row)) {
		struct eviction eviction = {{db_text(row, 0), sqlite3_column_int64(row, 1)},
					    sqlite3_column_int64(row, 2),
					    db_text(row, 3),
					    sqlite3_column_int64(row, 4)};

		if (eviction.service.name && eviction.build_id)
			visit(argument, &eviction);
		else
			db_out_of_memory(db);
	}
}

void resolutions_read_for(struct db *db, struct service service,
			  struct resolution resolutions[RESOLUTION_IDS])
{
	static const char of_one[] =
		"SELECT before_ms FROM evictions WHERE service = ? AND uid = ? AND kind = ?";
	static const char of_all[] = "SELECT max(before_ms) FROM evictions WHERE kind = ?3";

	resolutions_read(db, resolutions);
	for (int64_t i = 0; i < RESOLUTION_IDS; i++) {
		sqlite3_stmt *row = db_query(db, service.name ? of_one : of_all, "tii",
					     service.name, service.uid, i);
		int64_t before_ms = db_integer(db, row, 0);

		resolutions[i].complete_since_ms = MAX(resolutions[i].complete_since_ms, before_ms);
	}
}
