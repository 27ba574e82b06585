#include "daemon/store/reader.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "daemon/store/columns.h"
#include "proto/util/clock.h"

#define STEPS_BETWEEN_DEADLINE_CHECKS 20000

static int is_overdue(void *argument)
{
	const struct reader *reader = argument;

	return *reader->cancelled || monotonic_ms() > reader->deadline_ms;
}

int reader_open(struct reader *reader, const char *path, const _Atomic bool *cancelled,
		struct problem *problem)
{
	*reader = (struct reader){.cancelled = cancelled};
	reader_init_frames(reader);
	return db_open(&reader->db, path, false, problem);
}

void reader_close(struct reader *reader)
{
	db_close(&reader->db);
}

void reader_begin(struct reader *reader, int64_t deadline_ms)
{
	reader->deadline_ms = deadline_ms;
	reader->saw_pending = reader->saw_no_debug_info = false;
	db_begin(&reader->db);
	sqlite3_progress_handler(reader->db.handle, STEPS_BETWEEN_DEADLINE_CHECKS, is_overdue,
				 reader);
}

int reader_end(struct reader *reader, struct problem *problem)
{
	reader_free_frames(reader);
	sqlite3_progress_handler(reader->db.handle, 0, NULL, NULL);
	if (db_end(&reader->db))
		return 0;
	if (reader->db.error == SQLITE_INTERRUPT) {
		problem_describe(problem, "the query took too long");
		problem_hint(problem, "narrow it, with --service or --since");
		return -ETIMEDOUT;
	}
	problem_describe(problem, "cannot read the database: %s", reader->db.message);
	problem_hint(problem, "see 'memprofctl status' and the daemon's log");
	return -EIO;
}

struct range reader_range(struct reader *reader, const struct request *request)
{
	struct resolution resolutions[RESOLUTION_COUNT];

	resolutions_read(&reader->db, resolutions);
	return range_cover(resolutions, request->filter.since_ms, request->filter.until_ms,
			   request->now_ms);
}

static bool has_labels(struct db *db, const char *labels, const struct filter *filter)
{
	for (size_t i = 0; i < filter->label_count; i++)
		if (!db_integer(db,
				db_query(db,
					 "SELECT 1 FROM json_each(?) WHERE key || '=' || value = ?",
					 "tt", labels, filter->labels[i]),
				0))
			return false;
	return true;
}

static void free_one_series(struct stored_series *series)
{
	free(series->service);
	free(series->host);
	free(series->build_id);
	free(series->labels);
}

void reader_series(struct reader *reader, const struct filter *filter, struct buf *out)
{
	struct db *db = &reader->db;
	sqlite3_stmt *row =
		db_query(db,
			 "SELECT id, uid, sample_bytes, fields, service, host, build_id, labels, "
			 "histograms, imported FROM series"
			 " WHERE (?1 IS NULL OR service = ?1) AND (?2 IS NULL OR host = ?2)"
			 " AND (?3 IS NULL OR substr(build_id, 1, length(?3)) = ?3) AND (?4 IS "
			 "NULL OR uid = ?4) ORDER BY id",
			 "tttu", filter->service, filter->host, filter->build, filter->uid);

	while (db_step(db, row)) {
		struct stored_series series;

		if (!has_labels(db, db_text(row, 7), filter))
			continue;
		series = (struct stored_series){
			db_optional(row, 0),	    db_optional(row, 1),
			db_optional(row, 2),	    db_optional(row, 3),
			db_copy_text(db, row, 4),   db_copy_text(db, row, 5),
			db_copy_text(db, row, 6),   db_copy_text(db, row, 7),
			sqlite3_column_int(row, 8), sqlite3_column_int(row, 9)};
		if (db->error || !buf_push(out, &series, sizeof series)) {
			db_allocated(db, NULL);
			free_one_series(&series);
		}
	}
}

void reader_free_series(struct buf *series)
{
	for (size_t i = 0; i < BUF_COUNT(series, struct stored_series); i++)
		free_one_series(&BUF_ITEMS(series, struct stored_series)[i]);
	buf_free(series);
}

#define READ_WINDOWS                                                          \
	"SELECT context, " ALLOCATED_COLUMNS ", " MIB_COLUMNS " FROM windows" \
	" WHERE resolution = ? AND series = ? AND start_ms >= ? AND start_ms < ?"

void reader_windows(struct reader *reader, const struct stored_series *series,
		    const struct range *range, const char *context, reading_visitor *visit,
		    void *argument)
{
	const char *sql = context ? READ_WINDOWS
				  " AND +context IN (SELECT id FROM contexts WHERE hash = ?)"
				  : READ_WINDOWS;
	struct db *db = &reader->db;

	for (const struct range_piece *piece = range->pieces; piece < range->pieces + range->count;
	     piece++) {
		sqlite3_stmt *row = db_query(db, sql, context ? "iiiit" : "iiii", piece->resolution,
					     series->row, piece->from_ms, piece->to_ms, context);

		while (db_step(db, row)) {
			struct reading reading = {.context = sqlite3_column_int64(row, 0),
						  .allocated = columns_tally(row, 1)};

			columns_mib(db, row, 1 + TALLY_COLUMN_COUNT, &reading.mib);
			visit(argument, series, &reading);
			mib_clear(&reading.mib);
		}
	}
}

#define PROCESSES_IN_RANGE \
	" FROM processes WHERE series = ?1 AND started_ms < ?3 AND coalesce(ended_ms, ?2) >= ?2"

void reader_processes(struct reader *reader, const struct stored_series *series,
		      const struct range *range, int64_t pid, enum process_choice choice,
		      process_visitor *visit, void *argument)
{
	struct db *db = &reader->db;
	/* Half of the token names a process; the whole would let its reader speak for it. */
	sqlite3_stmt *row = db_query(
		db,
		"SELECT lower(hex(substr(token, 1, 8))), program, state, id, pid, started_ms, "
		"reported_ms, ended_ms,"
		" exit_status, dropped" PROCESSES_IN_RANGE
		" AND (?4 IS NULL OR pid = ?4) AND (?5 OR state != 'exited' OR ended_ms >= ?3)",
		"iiiui", series->row, range->from_ms, range->to_ms, pid,
		(int64_t)(choice == PROCESSES_ALL));

	while (db_step(db, row)) {
		struct stored_process process = {series,
						 "",
						 db_text(row, 1),
						 db_text(row, 2),
						 db_optional(row, 3),
						 db_optional(row, 4),
						 db_optional(row, 5),
						 db_optional(row, 6),
						 db_optional(row, 7),
						 db_optional(row, 8),
						 db_optional(row, 9)};
		const char *id = db_text(row, 0);

		if (!id || !process.program || !process.state) {
			db_allocated(db, NULL);
			continue;
		}
		snprintf(process.id, sizeof process.id, "%s", id);
		visit(argument, &process);
	}
}

int64_t reader_dropped(struct reader *reader, const struct stored_series *series,
		       const struct range *range)
{
	return db_integer(&reader->db,
			  db_query(&reader->db,
				   "SELECT CAST(total(dropped) AS INTEGER)" PROCESSES_IN_RANGE,
				   "iii", series->row, range->from_ms, range->to_ms),
			  0);
}

void reader_live(struct reader *reader, const struct stored_process *process,
		 reading_visitor *visit, void *argument)
{
	struct db *db = &reader->db;
	sqlite3_stmt *row = db_query(
		db, "SELECT context, " LIVE_COLUMNS ", " MIB_COLUMNS " FROM live WHERE process = ?",
		"i", process->row);

	while (db_step(db, row)) {
		struct reading reading = {.context = sqlite3_column_int64(row, 0),
					  .live = columns_tally(row, 1)};

		columns_mib(db, row, 1 + TALLY_COLUMN_COUNT, &reading.mib);
		visit(argument, process->series, &reading);
		mib_clear(&reading.mib);
	}
}

void reader_levels(struct reader *reader, const struct stored_process *process, int64_t time_ms,
		   reading_visitor *visit, void *argument)
{
	/* With max(), SQLite takes the other columns from the row that has the maximum. */
	sqlite3_stmt *row = db_query(&reader->db,
				     "SELECT context, " LIVE_COLUMNS ", max(changed_ms) FROM levels"
				     " WHERE process = ? AND changed_ms < ? GROUP BY context",
				     "ii", process->row, time_ms);

	while (db_step(&reader->db, row)) {
		struct reading reading = {.context = sqlite3_column_int64(row, 0),
					  .live = columns_tally(row, 1)};

		if (reading.live.count)
			visit(argument, process->series, &reading);
	}
}
