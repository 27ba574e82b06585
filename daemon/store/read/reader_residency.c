/* Reads processes' resident memory from SQLite. */
#include "daemon/store/db/columns.h"
#include "daemon/store/read/reader_source.h"

#define SELECT_ROWS "SELECT changed_ms, " RESIDENCY_COLUMNS " FROM residency WHERE process = ?1"

static void visit_rows(struct db *db, sqlite3_stmt *row, residency_visitor *visit, void *argument)
{
	while (db_step(db, row)) {
		struct residency residency = columns_residency(row, 1);

		visit(argument, db_optional(row, 0), &residency);
	}
}

void local_residency(struct reader *reader, const struct process *process,
		     const struct range *range, residency_visitor *visit, void *argument)
{
	static const struct range now = {.count = 1, .pieces = {{RESOLUTION_NOW, 0, 1}}};
	/* Of each resolution, only the last two rows can be the one. */
	static const char last_before[] = SELECT_ROWS
		" AND (resolution, start_ms) IN (SELECT r.id, (SELECT start_ms FROM residency"
		" WHERE process = ?1 AND resolution = r.id AND start_ms < ?2 AND changed_ms < ?2"
		" ORDER BY start_ms DESC LIMIT 1) FROM resolutions r)"
		" ORDER BY changed_ms DESC LIMIT 1";
	struct db *db = &reader->db;

	if (!range)
		range = &now;
	else if (process->started_ms < range->from_ms)
		visit_rows(db, db_query(db, last_before, "ii", process->row, range->from_ms), visit,
			   argument);
	for (const struct range_piece *piece = range->pieces; piece < range->pieces + range->count;
	     piece++)
		visit_rows(db,
			   db_query(db,
				    SELECT_ROWS
				    " AND resolution = ?2 AND start_ms >= ?3 AND start_ms < ?4"
				    " ORDER BY start_ms",
				    "iiii", process->row, piece->resolution, piece->from_ms,
				    piece->to_ms),
			   visit, argument);
}
