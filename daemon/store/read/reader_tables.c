/* Reads series, processes and hosts from SQLite. */
#include "daemon/store/db/columns.h"
#include "daemon/store/read/reader_source.h"

static void read_resolutions(struct reader *reader, struct resolution resolutions[RESOLUTION_IDS])
{
	resolutions_read(&reader->db, resolutions);
}

static void read_series(struct reader *reader, const struct filter *filter, struct buf *out)
{
	struct db *db = &reader->db;
	sqlite3_stmt *row = db_query(db,
				     "SELECT id, kind, " SERIES_COLUMNS " FROM series"
				     " WHERE (?1 IS NULL OR substr(build_id, 1, length(?1)) = ?1)"
				     " AND (?2 IS NULL OR uid = ?2) ORDER BY id",
				     "tu", filter->build, filter->uid);
	struct series series = {0};

	while (db_step(db, row) && columns_read(db, row, 2, series_fields, &series)) {
		series.row = db_optional(row, 0);
		series.kind = (enum series_kind)db_optional(row, 1);
		reader_offer_series(reader, filter, series, out);
	}
}

static void read_processes(struct reader *reader, struct series_set series,
			   const struct range *range, int64_t pid, enum process_choice choice,
			   process_visitor *visit, void *argument)
{
	struct db *db = &reader->db;

	for (size_t i = 0; i < series.count; i++) {
		struct process process = {.series = &series.all[i]};
		sqlite3_stmt *row = db_query(
			db,
			"SELECT id, token, " PROCESS_COLUMNS " FROM processes"
			" WHERE series = ?1 AND started_ms < ?3 AND coalesce(ended_ms, ?2) >= ?2"
			" AND (?4 IS NULL OR pid = ?4) AND (?5 OR state != 'exited' OR ended_ms >= ?3)",
			"iiiui", series.all[i].row, range->from_ms, range->to_ms, pid,
			(int64_t)(choice == PROCESSES_ALL));

		while (db_step(db, row) && columns_process(db, row, 1, &process)) {
			process.row = db_optional(row, 0);
			visit(argument, &process);
		}
	}
}

static bool read_stats(struct reader *reader, const struct process *process, struct stats *stats)
{
	sqlite3_stmt *row = db_query(
		&reader->db, "SELECT " STATS_COLUMNS " FROM allocator_stats WHERE process = ?", "i",
		process->row);
	bool found = false;

	for (; db_step(&reader->db, row); found = true)
		*stats = columns_stats(row, 0);
	return found;
}

static void read_hosts(struct reader *reader, bool with_gaps_only, host_visitor *visit,
		       void *argument)
{
	sqlite3_stmt *row =
		db_query(&reader->db,
			 "SELECT name, release, " HOST_NUMBER_COLUMNS " FROM hosts WHERE gaps >= ?",
			 "i", (int64_t)with_gaps_only);

	while (db_step(&reader->db, row)) {
		struct stored_host host = {.name = db_text(row, 0), .release = db_text(row, 1)};

		for (size_t i = 0; i < COUNT_OF(host.numbers); i++)
			host.numbers[i] = db_optional(row, 2 + (int)i);
		if (host.name && host.release)
			visit(argument, &host);
		else
			reader_out_of_memory(reader);
	}
}

const struct reading_functions local_functions = {
	.resolutions = read_resolutions,
	.series = read_series,
	.first_ms = local_first_ms,
	.windows = local_windows,
	.summed_live = local_summed_live,
	.unfreed = local_unfreed,
	.ends = local_ends,
	.peaks = local_peaks,
	.checks = local_checks,
	.processes = read_processes,
	.live = local_live,
	.levels = local_levels,
	.level_changes = local_level_changes,
	.stats = read_stats,
	.residency = local_residency,
	.hosts = read_hosts,
	.find_contexts = local_find_contexts,
	.context_handles = local_context_handles,
	.context_id = local_context_id,
	.context = local_context,
	.load_location = local_load_location,
};

void reader_counts(struct reader *reader, count_visitor *visit, void *argument)
{
	static const struct {
		const char *name, *sql;
	} counts[] = {
		{"services", "SELECT count(DISTINCT service) FROM series"},
		{"series", "SELECT count(*) FROM series"},
		{"contexts", "SELECT count(*) FROM contexts"},
		{"modules", "SELECT count(*) FROM modules"},
		{"processes", "SELECT count(*) FROM processes"},
		{"running_processes", "SELECT count(*) FROM processes WHERE ended_ms IS NULL"},
		{"pending_addresses", "SELECT count(*) FROM locations WHERE pending"},
		{"dropped_allocations", "SELECT CAST(total(dropped) AS INTEGER) FROM processes"},
	};
	struct db *db = &reader->db;

	for (size_t i = 0; i < COUNT_OF(counts); i++)
		visit(argument, counts[i].name, db_integer(db, db_query(db, counts[i].sql, ""), 0));
}
