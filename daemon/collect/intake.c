#include "daemon/collect/intake.h"

#include <stdlib.h>

#include "daemon/store/write/items.h"
#include "daemon/store/write/windows.h"
#include "proto/base/clock.h"

struct numbered_context {
	int64_t key;
	uint64_t check; /* 0 if no context has the number */
};

static uint64_t check_of(struct intake *intake, int64_t number)
{
	struct db *db = intake->db;
	bool added = false;
	struct numbered_context *context =
		db_allocated(db, table_insert(&intake->contexts, &number, &added));
	sqlite3_stmt *row =
		added ? db_query(db, "SELECT hash, uid FROM contexts WHERE id = ?", "i", number)
		      : NULL;

	while (row && db_step(db, row) && db_allocated(db, (void *)db_text(row, 0)))
		context->check = batch_context_check(number, strtoull(db_text(row, 0), NULL, 16),
						     db_optional(row, 1));
	return context ? context->check : 0;
}

/* A number goes to another context once its own has expired, or after a restore from a backup. */
static bool has_valid_numbers(struct intake *intake, const struct parcel *parcel)
{
	uint64_t sum = 0;

	TABLE_FOREACH (struct delta_row, row, &parcel->delta.rows) {
		uint64_t check = check_of(intake, row->key.context);

		if (!check)
			return false;
		sum += check;
	}
	return sum == parcel->header.context_check;
}

struct series_rows intake_series(struct intake *intake, const struct delta_series *series)
{
	struct series_name name = {series->service, series->host,	series->build_id,
				   series->labels,  series->uid,	series->sample_bytes,
				   series->fields,  series->histograms, series->imported,
				   SERIES_FORWARDED};
	struct series_rows rows = {.own = items_make_series(intake->db, &name)};

	name.host = "";
	name.labels = "{}";
	name.kind = SERIES_SUMMED;
	rows.summed = items_make_series(intake->db, &name);
	return rows;
}

static void add_checks(struct intake *intake, struct series_rows series,
		       const struct delta_row *row, int64_t time_ms)
{
	struct checks checks = {row->key.kind - DELTA_CHECKS, row->tally.count};

	windows_add_checks(intake->db, intake->resolutions, false, series.summed, time_ms,
			   row->key.context, &checks);
	windows_add_checks(intake->db, intake->resolutions, true, series.own, time_ms,
			   row->key.context, &checks);
}

/* The summed rows wait for the end of the transaction, since many hosts add to each. */
static void add_rows(struct intake *intake, const struct delta *delta,
		     const struct series_rows *series)
{
	struct buf own = {0};

	TABLE_FOREACH (struct delta_row, row, &delta->rows) {
		struct window_row window = {0, MIN(row->key.start_ms, intake->now_ms),
					    row->key.context, &row->tally, &row->mib};

		if (row->key.kind >= DELTA_CHECKS)
			add_checks(intake, series[row->key.owner], row, window.time_ms);
		if (row->key.kind != DELTA_WINDOW)
			continue;
		window.series = series[row->key.owner].own;
		buf_put(&own, &window, sizeof window);
		window.series = series[row->key.owner].summed;
		buf_put(&intake->summed_rows, &window, sizeof window);
	}
	if (own.failed || intake->summed_rows.failed)
		db_out_of_memory(intake->db);
	windows_add_by_host(intake->db, intake->resolutions, BUF_ITEMS(&own, struct window_row),
			    BUF_COUNT(&own, struct window_row));
	buf_free(&own);
}

static void take_batch(struct intake *intake, struct parcel *parcel)
{
	const struct delta *delta = &parcel->delta;
	struct series_rows *series;
	int64_t host;

	if ((parcel->is_stale = !has_valid_numbers(intake, parcel)) ||
	    !(host = intake_admit(intake, parcel)) ||
	    !(series = db_allocated(intake->db, calloc(delta->series.count + 1, sizeof *series))))
		return;
	for (size_t i = 0; i < delta->series.count; i++)
		series[i] = intake_series(intake, table_at(&delta->series, i));
	add_rows(intake, delta, series);
	intake_processes(intake, delta, series, host);
	parcel->is_stored = true;
	free(series);
}

static void begin(struct intake *intake, struct db *db)
{
	intake->db = db;
	intake->now_ms = wall_ms();
	intake->contexts = TABLE_OF(struct numbered_context);
	resolutions_read(db, intake->resolutions);
	intake_live_begin(intake);
}

void intake_write(struct db *db, uint64_t epoch UNUSED, void *argument)
{
	struct intake *intake = argument;
	struct buf *summed = &intake->summed_rows;
	struct parcel *parcel;

	begin(intake, db);
	TAILQ_FOREACH (parcel, &intake->parcels, link)
		if (!parcel->is_batch)
			intake_define(intake, parcel);
	TAILQ_FOREACH (parcel, &intake->parcels, link)
		if (parcel->is_batch)
			take_batch(intake, parcel);
	windows_add(db, intake->resolutions, BUF_ITEMS(summed, struct window_row),
		    BUF_COUNT(summed, struct window_row));
	intake_live_end(intake);
	table_free(&intake->contexts);
	buf_free(summed);
}

/* If such a host comes back, its snapshot takes this back. */
void intake_write_silence(struct db *db, uint64_t epoch UNUSED, void *argument)
{
	const struct silence *silence = argument;
	struct intake intake = {0};
	sqlite3_stmt *row;

	begin(&intake, db);
	row = db_query(
		db,
		"SELECT p.id, summed.id, max(p.reported_ms, h.contact_ms - h.behind_ms) FROM hosts h"
		" CROSS JOIN processes p ON p.host_id = h.id AND p.ended_ms IS NULL"
		" CROSS JOIN series s ON s.id = p.series LEFT JOIN series summed ON"
		" (summed.service, summed.host, summed.uid, summed.build_id, summed.labels,"
		" summed.sample_bytes, summed.fields, summed.histograms, summed.imported, summed.kind)"
		" = (s.service, '', s.uid, s.build_id, '{}', s.sample_bytes, s.fields, s.histograms,"
		" s.imported, 2) WHERE NOT h.silent AND h.contact_ms < ? ORDER BY +p.id",
		"i", silence->since_ms);
	while (db_step(db, row))
		intake_lose_process(&intake, db_optional(row, 0), db_optional(row, 1),
				    db_optional(row, 2));
	intake_live_end(&intake);
	db_run(db,
	       "UPDATE hosts SET silent = 1, resync_ms = coalesce(resync_ms, stored_ms)"
	       " WHERE NOT silent AND contact_ms < ?",
	       "i", silence->since_ms);
	db_run(db, "DELETE FROM hosts WHERE silent AND contact_ms < ?", "i",
	       silence->forget_before_ms);
	db_run(db, "DELETE FROM epochs WHERE contact_ms < ?", "i", silence->forget_before_ms);
}
