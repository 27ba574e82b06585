#include <errno.h>
#include <jansson.h>
#include <stdlib.h>

#include "daemon/store/read/reader_source.h"
#include "proto/base/clock.h"

#define STEPS_BETWEEN_DEADLINE_CHECKS 20000
/* No result code of SQLite's. */
#define SOURCE_FAILED (-1)

static int is_overdue(void *argument)
{
	const struct reader *reader = argument;

	return *reader->cancelled || monotonic_ms() > reader->deadline_ms;
}

int reader_open(struct reader *reader, const char *path, const _Atomic bool *cancelled,
		struct problem *problem)
{
	*reader = (struct reader){.usual = &local_functions, .cancelled = cancelled};
	return db_open(&reader->db, path, false, problem);
}

int reader_open_file(struct reader *reader, const struct profile_file *file,
		     const _Atomic bool *cancelled, struct problem *problem)
{
	*reader = (struct reader){
		.usual = &local_functions, .cancelled = cancelled, .end_ms = file->end_ms};
	return profile_file_open(&reader->db, file, problem);
}

void reader_close(struct reader *reader)
{
	if (reader->usual->close)
		reader->usual->close(reader);
	db_close(&reader->db);
}

void reader_begin(struct reader *reader, int64_t deadline_ms)
{
	int64_t asked_ms = monotonic_ms();

	reader->functions = reader->usual;
	reader->saw_pending = reader->saw_no_debug_info = false;
	db_begin(&reader->db);
	/* Time spent waiting for the WAL to restart does not count against the query's deadline. */
	reader->deadline_ms = saturating_add(deadline_ms, monotonic_ms() - asked_ms);
	sqlite3_progress_handler(reader->db.handle, STEPS_BETWEEN_DEADLINE_CHECKS, is_overdue,
				 reader);
	if (reader->base)
		reader_begin(reader->base, deadline_ms);
}

void reader_stay_local(struct reader *reader)
{
	reader->functions = &local_functions;
}

void reader_evictions(struct reader *reader, eviction_visitor *visit, void *argument)
{
	if (reader->base)
		evictions_read(reader->is_at_base ? &reader->base->db : &reader->db, visit,
			       argument);
	else if (reader->functions == &local_functions)
		evictions_read(&reader->db, visit, argument);
}

void reader_fail(struct reader *reader, const struct problem *problem)
{
	if (!reader_failed(reader))
		reader->failure = *problem;
	db_fail(&reader->db, SOURCE_FAILED, "");
}

void reader_fail_overdue(struct reader *reader)
{
	db_fail(&reader->db, SQLITE_INTERRUPT, "");
}

int reader_end(struct reader *reader, struct problem *problem)
{
	reader_forget(reader);
	if (reader->usual->end)
		reader->usual->end(reader);
	sqlite3_progress_handler(reader->db.handle, 0, NULL, NULL);
	if (db_end(&reader->db))
		return 0;
	if (reader->db.error == SOURCE_FAILED) {
		*problem = reader->failure;
		return -EBUSY;
	}
	if (reader->db.error == SQLITE_INTERRUPT) {
		problem_describe(problem, "the query took too long");
		problem_hint(problem, "narrow it, with --service or --since");
		return -ETIMEDOUT;
	}
	problem_describe(problem, "cannot read the database: %s", reader->db.message);
	problem_hint(problem, "see 'memprofctl status' and the daemon's log");
	return -EIO;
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

static bool is_wanted(struct db *db, const struct series *series, const struct filter *filter)
{
	return filter_matches(filter->service, series->service) &&
	       filter_matches(filter->host, series->host) && has_labels(db, series->labels, filter);
}

void reader_offer_series(struct reader *reader, const struct filter *filter, struct series series,
			 struct buf *out)
{
	if (reader_failed(reader) || !is_wanted(&reader->db, &series, filter))
		return;
	series.texts = fields_copy_texts(series_fields, &series);
	if (!series.texts || !buf_push(out, &series, sizeof series)) {
		reader_out_of_memory(reader);
		free(series.texts);
	}
}

static int by_row(const void *left, const void *right)
{
	return ORDER(((const struct series *)left)->row, ((const struct series *)right)->row);
}

void reader_series(struct reader *reader, const struct filter *filter, struct buf *series)
{
	READ(series, reader, filter, series);
	if (series->size)
		qsort(series->data, BUF_COUNT(series, struct series), sizeof(struct series),
		      by_row);
}

void reader_free_series(struct buf *series)
{
	for (size_t i = 0; i < BUF_COUNT(series, struct series); i++)
		free(BUF_ITEMS(series, struct series)[i].texts);
	buf_free(series);
}

const struct series *series_set_find(struct series_set series, int64_t row)
{
	return series.count ? bsearch(&(struct series){.row = row}, series.all, series.count,
				      sizeof *series.all, by_row)
			    : NULL;
}
