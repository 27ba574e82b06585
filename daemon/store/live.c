#include "daemon/store/live.h"

#include <stdlib.h>

#include "daemon/store/columns.h"
#include "daemon/store/windows.h"

struct live_row {
	int64_t process, context;
	const struct live_change *change;
};

/* What one process has reported within one window. */
struct report {
	struct db *db;
	const struct resolution *resolutions;
	int64_t process;
	bool has_parts, parts_changed;
};

static void write_level(const struct report *report, int64_t context, int64_t time_ms,
			const struct tally *live)
{
	for (int64_t resolution = 0; resolution < RESOLUTION_COUNT; resolution++) {
		sqlite3_stmt *statement;

		/* A level holds until it changes, so the coarsest is needed however old it is. */
		if (resolution != RESOLUTION_COARSEST &&
		    !windows_are_kept(report->resolutions, resolution, time_ms))
			continue;
		statement = db_query(report->db,
				     "REPLACE INTO levels VALUES (?, ?, ?, ?, ?, " TALLY_MARKS ")",
				     "iiiii", report->process, resolution,
				     window_start(time_ms, report->resolutions[resolution].span_ms),
				     context, time_ms);
		columns_bind_tally(statement, 6, live);
		db_step(report->db, statement);
	}
}

static void replace(const struct report *report, const char *sql, int64_t key,
		    const struct live_change *change)
{
	sqlite3_stmt *statement = db_query(report->db, sql, "ii", report->process, key);

	columns_bind_tally(statement, 3, &change->live);
	columns_bind_mib(report->db, statement, 3 + TALLY_COLUMN_COUNT, &change->held);
	db_step(report->db, statement);
}

static void write_context(const struct report *report, int64_t context,
			  const struct live_change *change)
{
	struct db *db = report->db;
	sqlite3_stmt *differs =
		db_query(db,
			 "SELECT live_objects != ?3 OR live_bytes != ?4 FROM live"
			 " WHERE process = ?1 AND context = ?2",
			 "iiii", report->process, context, change->live.count, change->live.bytes);

	if (db_integer(db, differs, change->live.count))
		write_level(report, context, change->time_ms, &change->live);
	if (change->live.count)
		replace(report, "REPLACE INTO live VALUES (?, ?, " TALLY_MARKS ", " MIB_MARKS ")",
			context, change);
	else
		db_run(db, "DELETE FROM live WHERE process = ? AND context = ?", "ii",
		       report->process, context);
}

/* Levels replace and do not add, so each stack in the overflow context needs a row of its own. */
static void write_row(struct report *report, const struct live_row *row)
{
	const struct live_change *change = row->change;
	const struct stack *stack = change->key.stack;
	int64_t part = (int64_t)stack->context_id;

	if (!stack->in_overflow)
		write_context(report, row->context, change);
	if (stack->in_overflow && change->live.count) {
		replace(report,
			"REPLACE INTO overflow_parts VALUES (?, ?, " TALLY_MARKS ", " MIB_MARKS ")",
			part, change);
		report->has_parts = report->parts_changed = true;
	} else if (report->has_parts) {
		db_run(report->db, "DELETE FROM overflow_parts WHERE process = ? AND stack = ?",
		       "ii", report->process, part);
		report->parts_changed |= sqlite3_changes(report->db->handle) > 0;
	}
}

static void write_overflow(struct item_writer *items, const struct report *report,
			   const struct live_change *last)
{
	struct live_change sum = {.time_ms = last->time_ms};
	struct db *db = report->db;
	sqlite3_stmt *part = db_query(db,
				      "SELECT " LIVE_COLUMNS ", " MIB_COLUMNS
				      " FROM overflow_parts WHERE process = ?",
				      "i", report->process);

	while (db_step(db, part)) {
		struct tally live = columns_tally(part, 0);
		struct mib held;

		columns_mib(db, part, TALLY_COLUMN_COUNT, &held);
		tally_add(&sum.live, &live);
		if (!mib_merge(&sum.held, &held))
			db_allocated(db, NULL);
		mib_clear(&held);
	}
	write_context(report, items_overflow_row(items, last->key.stack->uid), &sum);
	mib_clear(&sum.held);
}

/* Returns how many of the rows belong to the first one's process and window. */
static size_t write_report(struct item_writer *items, const struct resolution *resolutions,
			   const struct live_row *rows, size_t count)
{
	struct report report = {
		.db = items->db, .resolutions = resolutions, .process = rows->process};
	size_t done = 0;

	report.has_parts =
		db_integer(report.db,
			   db_query(report.db, "SELECT 1 FROM overflow_parts WHERE process = ?",
				    "i", report.process),
			   0);
	while (done < count && rows[done].process == report.process &&
	       rows[done].change->key.start_ms == rows->change->key.start_ms)
		write_row(&report, &rows[done++]);
	if (report.parts_changed)
		write_overflow(items, &report, rows[done - 1].change);
	return done;
}

/* By batch and not by time, which can be set back. */
static int by_arrival(const void *left, const void *right)
{
	const struct live_row *a = left, *b = right;

	if (a->process != b->process)
		return ORDER(a->process, b->process);
	return a->change->batch != b->change->batch ? ORDER(a->change->batch, b->change->batch)
						    : ORDER(a->context, b->context);
}

void live_write(struct item_writer *items, const struct resolution resolutions[RESOLUTION_COUNT],
		const struct table *changes)
{
	struct live_row *rows = db_allocated(items->db, calloc(changes->count + 1, sizeof *rows));
	size_t count = 0;

	if (!rows)
		return;
	TABLE_FOREACH (struct live_change, change, changes)
		if (change->reported)
			rows[count++] = (struct live_row){
				change->key.process->item.row,
				items_context_row(items, change->key.stack), change};
	qsort(rows, count, sizeof *rows, by_arrival);
	for (size_t done = 0; done < count && !items->db->error;)
		done += write_report(items, resolutions, rows + done, count - done);
	free(rows);
}
