#include "daemon/store/reader_stats.h"

#include "daemon/store/columns.h"

bool reader_stats(struct reader *reader, const struct stored_process *process, struct stats *stats)
{
	sqlite3_stmt *row = db_query(
		&reader->db, "SELECT " STATS_COLUMNS " FROM allocator_stats WHERE process = ?", "i",
		process->row);
	bool found = false;

	for (; db_step(&reader->db, row); found = true)
		*stats = columns_stats(row, 0);
	return found;
}
