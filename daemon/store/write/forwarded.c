#include "daemon/store/write/forwarded.h"

#include <stdlib.h>

#include "daemon/store/db/columns.h"
#include "daemon/store/db/twins.h"
#include "daemon/store/write/processes.h"
#include "daemon/store/write/windows.h"
#include "proto/base/clock.h"

struct numbered_context {
	int64_t key;
	uint64_t check; /* 0 if no context has the number */
};

static uint64_t check_of(struct forwarded *forwarded, int64_t number)
{
	struct db *db = forwarded->db;
	bool added = false;
	struct numbered_context *context =
		db_allocated(db, table_insert(&forwarded->contexts, &number, &added));
	sqlite3_stmt *row =
		added ? db_query(db, "SELECT hash, uid FROM contexts WHERE id = ?", "i", number)
		      : NULL;

	while (row && db_step(db, row) && db_allocated(db, (void *)db_text(row, 0)))
		context->check = batch_context_check(number, strtoull(db_text(row, 0), NULL, 16),
						     db_optional(row, 1));
	return context ? context->check : 0;
}

/* A context's number can be reused after the context expires, or after a restore from a backup. */
static bool has_valid_numbers(struct forwarded *forwarded, const struct host_request *request)
{
	uint64_t sums[MEMORY_KIND_COUNT] = {0}, peak_sum = 0;

	TABLE_FOREACH (struct delta_row, row, &request->delta.rows) {
		uint64_t check = check_of(forwarded, row->key.context);

		if (!check)
			return false;
		sums[row->key.memory] += check;
	}
	TABLE_FOREACH (struct delta_peak, peak, &request->delta.peaks) {
		uint64_t check = check_of(forwarded, peak->key.context);

		if (peak->key.context && !check)
			return false;
		peak_sum += check;
	}
	return memcmp(sums, request->header.context_checks, sizeof sums) == 0 &&
	       peak_sum == request->header.peak_check;
}

static struct series_rows make_series_rows(struct db *db, const struct delta_series *sent)
{
	struct series own = sent->series, summed = series_summed(own);
	struct series_rows rows;

	own.kind = SERIES_FORWARDED;
	rows.own = series_make_row(db, &own);
	rows.summed = series_make_row(db, &summed);
	return rows;
}

static void add_checks(struct forwarded *forwarded, struct series_rows series,
		       const struct delta_row *row, int64_t time_ms)
{
	struct checks checks = {row->key.kind - DELTA_CHECKS, row->tally.count};

	windows_add_checks(forwarded->db, forwarded->resolutions, false, series.summed, time_ms,
			   row->key.context, &checks);
	windows_add_checks(forwarded->db, forwarded->resolutions, true, series.own, time_ms,
			   row->key.context, &checks);
}

/* The summed rows wait for the end of the transaction, since many hosts add to each. */
static void add_rows(struct forwarded *forwarded, const struct delta *delta,
		     const struct series_rows *series)
{
	struct buf own = {0}, *summed = &forwarded->summed_rows[forwarded->db->memory];

	TABLE_FOREACH (struct delta_row, row, &delta->rows) {
		struct row_change window = {0, MIN(row->key.start_ms, forwarded->now_ms),
					    row->key.context, &row->tally, &row->mib};

		if (row->key.memory != forwarded->db->memory)
			continue;
		if (row->key.kind >= DELTA_CHECKS)
			add_checks(forwarded, series[row->key.owner], row, window.time_ms);
		if (row->key.kind != DELTA_WINDOW)
			continue;
		window.owner = series[row->key.owner].own;
		buf_put(&own, &window, sizeof window);
		window.owner = series[row->key.owner].summed;
		buf_put(summed, &window, sizeof window);
	}
	if (own.failed || summed->failed)
		db_out_of_memory(forwarded->db);
	windows_add_by_host(forwarded->db, forwarded->resolutions,
			    BUF_ITEMS(&own, struct row_change), BUF_COUNT(&own, struct row_change));
	buf_free(&own);
}

/* `row` selects each process's id, the time of its end, and its series. */
static void lose_processes(struct forwarded *forwarded, sqlite3_stmt *row)
{
	struct db *db = forwarded->db;
	struct series series = {0};

	while (db_step(db, row) && columns_read(db, row, 2, series_fields, &series)) {
		series = series_summed(series);
		forwarded_lose_process(forwarded, db_optional(row, 0), series_make_row(db, &series),
				       db_optional(row, 1));
	}
}

/* If a process ended during a gap and its host has removed it since, no snapshot mentions it. */
static void lose_unconfirmed(struct forwarded *forwarded, int64_t host)
{
	lose_processes(
		forwarded,
		db_query(forwarded->db,
			 "SELECT p.id, p.reported_ms, " SERIES_COLUMNS
			 " FROM processes p CROSS JOIN series s ON s.id = p.series"
			 " WHERE host_id = ? AND ended_ms IS NULL AND unconfirmed ORDER BY +p.id",
			 "i", host));
}

static void take_batch(struct forwarded *forwarded, struct host_request *request)
{
	const struct delta *delta = &request->delta;
	struct series_rows *series;
	int64_t host;

	if ((request->is_stale = !has_valid_numbers(forwarded, request)) ||
	    !(host = forwarded_admit(forwarded, request)) ||
	    !(series =
		      db_allocated(forwarded->db, calloc(delta->series.count + 1, sizeof *series))))
		return;
	for (size_t i = 0; i < delta->series.count; i++)
		series[i] = make_series_rows(forwarded->db, table_at(&delta->series, i));
	FOREACH_MEMORY (forwarded->db, KINDS_WITH_WINDOWS)
		add_rows(forwarded, delta, series);
	forwarded_processes(forwarded, delta, series, host);
	if (request->header.has_snapshot && request->resync_ms == UNKNOWN)
		lose_unconfirmed(forwarded, host);
	request->is_stored = true;
	free(series);
}

static void begin(struct forwarded *forwarded, struct db *db)
{
	forwarded->db = db;
	forwarded->now_ms = wall_ms();
	forwarded->contexts = TABLE_OF(struct numbered_context);
	resolutions_read(db, forwarded->resolutions);
	forwarded_live_begin(forwarded);
}

void forwarded_write(struct db *db, void *argument)
{
	struct forwarded *forwarded = argument;
	struct host_request *request;

	begin(forwarded, db);
	TAILQ_FOREACH (request, &forwarded->requests, link)
		if (!request->is_batch)
			forwarded_define(forwarded, request);
	TAILQ_FOREACH (request, &forwarded->requests, link)
		if (request->is_batch)
			take_batch(forwarded, request);
	FOREACH_MEMORY (db, KINDS_WITH_WINDOWS) {
		struct buf *summed = &forwarded->summed_rows[db->memory];

		windows_add(db, forwarded->resolutions, BUF_ITEMS(summed, struct row_change),
			    BUF_COUNT(summed, struct row_change));
		buf_free(summed);
	}
	forwarded_live_end(forwarded);
	table_free(&forwarded->contexts);
}

/* Marks the processes of silent hosts as lost. If a host returns, its snapshot undoes that. */
void forwarded_write_silence(struct db *db, void *argument)
{
	const struct silence *silence = argument;
	struct forwarded forwarded = {0};

	begin(&forwarded, db);
	lose_processes(
		&forwarded,
		db_query(
			db,
			"SELECT p.id, max(p.reported_ms, h.contact_ms - h.behind_ms), " SERIES_COLUMNS
			" FROM hosts h"
			" CROSS JOIN processes p ON p.host_id = h.id AND p.ended_ms IS NULL"
			" CROSS JOIN series s ON s.id = p.series WHERE NOT h.silent AND h.contact_ms < ? ORDER BY +p.id",
			"i", silence->since_ms));
	forwarded_live_end(&forwarded);
	db_run(db,
	       "UPDATE hosts SET silent = 1, resync_ms = coalesce(resync_ms, stored_ms)"
	       " WHERE NOT silent AND contact_ms < ?",
	       "i", silence->since_ms);
	db_run(db, "DELETE FROM hosts WHERE silent AND contact_ms < ?", "i",
	       silence->forget_before_ms);
	db_run(db, "DELETE FROM epochs WHERE contact_ms < ?", "i", silence->forget_before_ms);
}
