#include "daemon/store/reader.h"

#include <errno.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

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
	return db_open(&reader->db, path, false, problem);
}

void reader_close(struct reader *reader)
{
	db_close(&reader->db);
}

void reader_begin(struct reader *reader, int64_t deadline_ms)
{
	int64_t asked_ms = monotonic_ms();

	reader->saw_pending = reader->saw_no_debug_info = false;
	db_begin(&reader->db);
	/* Waiting for the log to restart is not held against the query. */
	reader->deadline_ms = saturating_add(deadline_ms, monotonic_ms() - asked_ms);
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

struct range reader_cover(struct reader *reader, const struct filter *filter, int64_t now_ms)
{
	resolutions_read(&reader->db, reader->resolutions);
	return range_cover(reader->resolutions, filter->since_ms, filter->until_ms, now_ms);
}

struct range reader_range(struct reader *reader, const struct request *request)
{
	return reader_cover(reader, &request->filter, request->now_ms);
}

static bool has_labels(struct db *db, const char *text, const struct filter *filter)
{
	json_t *labels = filter->label_count ? db_allocated(db, json_loads(text, 0, NULL)) : NULL;
	bool matches = true;

	for (size_t i = 0; matches && i < filter->label_count; i++) {
		struct label_matcher matcher = filter_label(filter->labels[i]);
		const char *value = json_string_value(
			json_object_getn(labels, (const char *)matcher.key.data, matcher.key.size));

		matches = (value && filter_matches(matcher.value, value)) != matcher.negated;
	}
	json_decref(labels);
	return matches;
}

static bool is_wanted(struct db *db, const struct stored_series *series,
		      const struct filter *filter)
{
	return filter_matches(filter->service, series->service) &&
	       filter_matches(filter->host, series->host) && has_labels(db, series->labels, filter);
}

void reader_free_one_series(struct stored_series *series)
{
	free(series->service);
	free(series->host);
	free(series->build_id);
	free(series->labels);
}

void reader_series(struct reader *reader, const struct filter *filter, struct buf *out)
{
	struct db *db = &reader->db;
	sqlite3_stmt *row = db_query(
		db,
		"SELECT id, uid, sample_bytes, fields, service, host, build_id, labels, histograms,"
		" imported FROM series WHERE (?1 IS NULL OR substr(build_id, 1, length(?1)) = ?1)"
		" AND (?2 IS NULL OR uid = ?2) ORDER BY id",
		"tu", filter->build, filter->uid);

	while (db_step(db, row)) {
		struct stored_series series = {
			.row = db_optional(row, 0),
			.uid = db_optional(row, 1),
			.sample_bytes = db_optional(row, 2),
			.fields = db_optional(row, 3),
			.service = db_copy_text(db, row, 4),
			.host = db_copy_text(db, row, 5),
			.build_id = db_copy_text(db, row, 6),
			.labels = db_copy_text(db, row, 7),
			.histograms = sqlite3_column_int(row, 8),
			.imported = sqlite3_column_int(row, 9),
		};

		if (db->error || !is_wanted(db, &series, filter)) {
			reader_free_one_series(&series);
		} else if (!buf_push(out, &series, sizeof series)) {
			db_allocated(db, NULL);
			reader_free_one_series(&series);
		}
	}
}

void reader_free_series(struct buf *series)
{
	for (size_t i = 0; i < BUF_COUNT(series, struct stored_series); i++)
		reader_free_one_series(&BUF_ITEMS(series, struct stored_series)[i]);
	buf_free(series);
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
		"SELECT lower(hex(substr(token, 1, 8))), program, state, id, pid, started_ms,"
		" reported_ms, ended_ms, exit_status, dropped" PROCESSES_IN_RANGE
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
