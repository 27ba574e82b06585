#include "daemon/store/reader_imports.h"

struct module_facts reader_module_facts(struct reader *reader, const struct stored_module *module)
{
	sqlite3_stmt *row =
		db_query(&reader->db,
			 "SELECT max(code_address), max(system) FROM modules WHERE build_id = ?",
			 "t", module->build_id);
	struct module_facts facts = {UNKNOWN, false};

	while (db_step(&reader->db, row))
		facts = (struct module_facts){db_optional(row, 0), sqlite3_column_int(row, 1)};
	return facts;
}

void reader_checks(struct reader *reader, const struct stored_series *series,
		   const struct range *range, checks_visitor *visit, void *argument)
{
	for (const struct range_piece *piece = range->pieces; piece < range->pieces + range->count;
	     piece++) {
		sqlite3_stmt *row = db_query(
			&reader->db,
			"SELECT context, kind, count FROM sanitizer_stats"
			" WHERE resolution = ? AND series = ? AND start_ms >= ? AND start_ms < ?",
			"iiii", piece->resolution, series->row, piece->from_ms, piece->to_ms);

		while (db_step(&reader->db, row))
			visit(argument, sqlite3_column_int64(row, 0),
			      &(struct checks){sqlite3_column_int64(row, 1),
					       sqlite3_column_int64(row, 2)});
	}
}
