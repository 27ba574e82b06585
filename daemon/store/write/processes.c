#include "daemon/store/write/processes.h"

#include "daemon/store/db/columns.h"

#define SERIES_KEY "(kind, " SERIES_COLUMNS ")"
#define SERIES_MARKS "(?, " FIELD_MARKS(SERIES_FIELDS) ")"
#define FROM_EXCLUDED(name, ...) , name = excluded.name

static int64_t run_for_series(struct db *db, const char *sql, const struct series *series)
{
	sqlite3_stmt *statement = db_query(db, sql, "i", (int64_t)series->kind);

	columns_bind(statement, 2, series_fields, series);
	return db_integer(db, statement, 0);
}

int64_t series_find_row(struct db *db, const struct series *series)
{
	return run_for_series(db, "SELECT id FROM series WHERE " SERIES_KEY " = " SERIES_MARKS,
			      series);
}

int64_t series_make_row(struct db *db, const struct series *series)
{
	static const char insert[] = "INSERT INTO series (kind, " SERIES_COLUMNS
				     ") VALUES " SERIES_MARKS " RETURNING id";
	int64_t row = series_find_row(db, series);

	if (series->fields & SERIES_TRACKS_IDLE)
		db->lacks_idle = false;
	return row ? row : run_for_series(db, insert, series);
}

int64_t series_count_rows(struct db *db, int64_t uid)
{
	return db_integer(db, db_query(db, "SELECT series FROM quotas WHERE uid = ?", "i", uid), 0);
}

int64_t process_write_row(struct db *db, const struct process *process, int64_t series,
			  struct process_place place, const struct stats *stats)
{
	// clang-format off
	static const char upsert[] =
		"INSERT INTO processes (token, series, host_id, boot_id, start_ticks, " PROCESS_COLUMNS
		") VALUES (?, ?, ?3, ?, ?, " FIELD_MARKS(PROCESS_FIELDS) ") ON CONFLICT (token)"
		" DO UPDATE SET host_id = ?3, " FIELD_TEXT_OF(PROCESS_VARIABLES(FROM_EXCLUDED))
		" RETURNING id";
	// clang-format on
	sqlite3_stmt *statement = db_query(db, upsert, "biutu", process_token(process), series,
					   place.host, place.boot_id, place.start_ticks);
	int64_t row;

	columns_bind(statement, 6, process_fields, process);
	row = db_integer(db, statement, 0);
	if (stats) {
		statement = db_query(db,
				     "REPLACE INTO allocator_stats (process, " STATS_COLUMNS
				     ") VALUES (?, " STATS_MARKS ")",
				     "i", row);
		columns_bind_stats(db, statement, 2, stats);
		db_step(db, statement);
	}
	return row;
}
