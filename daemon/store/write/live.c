#include "daemon/store/write/live.h"

#include <stdlib.h>

#include "daemon/store/db/columns.h"
#include "daemon/store/db/contexts.h"
#include "daemon/store/db/row_array.h"
#include "daemon/store/db/twins.h"
#include "daemon/store/write/changes.h"
#include "daemon/store/write/levels.h"
#include "daemon/store/write/outbox.h"

#define RUN_ROWS 256

struct live_row {
	int64_t process, context;
	const struct live_change *change;
};

/* What one process has reported within one window. */
struct report {
	struct db *db;
	int64_t process;
	bool has_parts, parts_changed;
	bool is_heir; /* some inherited blocks count as live in this process, beside its own */

	size_t held_count;
	struct context_row held[RUN_ROWS]; /* they replace rows of `live` */
};

static void write_run(struct report *report)
{
	if (report->held_count)
		row_array_replace_live(report->db, report->process, report->held,
				       report->held_count);
	report->held_count = 0;
}

static struct tally stored_level(struct db *db, enum memory_kind memory, int64_t process,
				 int64_t context)
{
	enum memory_kind before = db->memory;
	struct tally level = {0};
	sqlite3_stmt *row;

	db->memory = memory;
	row = db_query(db, "SELECT " LIVE_COLUMNS " FROM live WHERE process = ? AND context = ?",
		       "ii", process, context);
	while (db_step(db, row))
		level = columns_tally(row, 0);
	db->memory = before;
	return level;
}

static void subtract(struct tally *whole, struct tally part)
{
	tally_add_signed(whole, &part, -1);
	whole->count_variance = MAX(whole->count_variance, 0);
	whole->bytes_variance = MAX(whole->bytes_variance, 0);
	if (whole->count <= 0 || (whole->bytes | whole->samples) < 0)
		*whole = (struct tally){0};
}

/* The part of the process's row in `live` that it has inherited. */
static struct tally stored_heritage(struct db *db, int64_t process, int64_t context)
{
	struct tally level = stored_level(db, MEMORY_INHERITED, process, context);

	if (level.count)
		subtract(&level, stored_level(db, MEMORY_ELSEWHERE, process, context));
	return level;
}

/* `change` must stay valid until write_run. A report has each context only once. */
static void write_context(struct report *report, int64_t context, const struct live_change *change)
{
	struct context_row row = {context, change->live, change->held};
	struct db *db = report->db;
	sqlite3_stmt *differs;

	if (report->is_heir) {
		struct tally heritage = stored_heritage(db, report->process, context);

		tally_add(&row.tally, &heritage);
	}
	if (report->held_count == RUN_ROWS)
		write_run(report);
	outbox_note_live(db, report->process, change->time_ms, context, &row.tally, &change->held);
	differs = db_query(db,
			   "SELECT live_objects != ?3 OR live_bytes != ?4 FROM live"
			   " WHERE process = ?1 AND context = ?2",
			   "iiii", report->process, context, row.tally.count, row.tally.bytes);
	if (db_integer(db, differs, row.tally.count))
		levels_note(db, report->process, false, change->time_ms, context, &row.tally);
	if (row.tally.count)
		report->held[report->held_count++] = row;
	else
		db_run(db, "DELETE FROM live WHERE process = ? AND context = ?", "ii",
		       report->process, context);
}

static void write_part(const struct report *report, int64_t part, const struct live_change *change)
{
	row_array_run(
		report->db,
		db_query(report->db,
			 "REPLACE INTO overflow_parts (process, stack, " LIVE_COLUMNS
			 ", " MIB_COLUMNS ")"
			 " SELECT ?1, context, " ALLOCATED_COLUMNS ", " MIB_COLUMNS
			 " FROM row_array(?2)",
			 "i", report->process),
		&(struct row_array){.rows = &(struct context_row){part, change->live, change->held},
				    .count = 1});
}

/* A new level replaces the old one, so each stack in the overflow context needs its own row. */
static void write_row(struct report *report, const struct live_row *row)
{
	const struct live_change *change = row->change;
	const struct stack *stack = change->key.stack;
	int64_t part = (int64_t)stack->context_id;

	if (!stack->in_overflow)
		write_context(report, row->context, change);
	if (stack->in_overflow && change->live.count) {
		write_part(report, part, change);
		report->has_parts = report->parts_changed = true;
	} else if (report->has_parts) {
		db_run(report->db, "DELETE FROM overflow_parts WHERE process = ? AND stack = ?",
		       "ii", report->process, part);
		report->parts_changed |= sqlite3_changes(report->db->handle) > 0;
	}
}

static void write_overflow(struct report *report, const struct live_change *last)
{
	struct live_change sum = {.time_ms = last->time_ms};
	struct db *db = report->db;

	columns_sum(db,
		    db_query(db,
			     "SELECT " LIVE_COLUMNS ", " MIB_COLUMNS
			     " FROM overflow_parts WHERE process = ?",
			     "i", report->process),
		    &sum.live, &sum.held);
	write_context(report, contexts_overflow_row(db, last->key.stack->uid), &sum);
	write_run(report);
	mib_clear(&sum.held);
}

static void begin_report(struct report *report, struct db *db, int64_t process)
{
	memset(report, 0, offsetof(struct report, held));
	report->db = db;
	report->process = process;
}

/* A folded process has come back. Its stacks get rows again, so their old sums must go. */
static void unfold(struct report *report, const struct live_change *change)
{
	struct db *db = report->db;
	enum memory_kind before = db->memory;

	db_run(db, "UPDATE processes SET folded = 2 WHERE id = ? AND folded = 1", "i",
	       report->process);
	if (db->error || !sqlite3_changes(db->handle))
		return;
	FOREACH_MEMORY (db, KINDS_ALL)
		write_overflow(report, change);
	db->memory = before;
}

/* Returns how many of the rows belong to the first one's process and window. */
static size_t write_report(struct item_writer *items, const struct live_row *rows, size_t count)
{
	struct report report;
	size_t done = 0;

	begin_report(&report, items->db, rows->process);
	unfold(&report, rows->change);
	report.is_heir =
		report.db->memory == MEMORY_HEAP &&
		db_integer(report.db,
			   db_query(report.db,
				    "SELECT 1 FROM inheritance WHERE process = ? AND is_heir", "i",
				    report.process),
			   0);
	report.has_parts =
		db_integer(report.db,
			   db_query(report.db, "SELECT 1 FROM overflow_parts WHERE process = ?",
				    "i", report.process),
			   0);
	while (done < count && rows[done].process == report.process &&
	       rows[done].change->key.start_ms == rows->change->key.start_ms)
		write_row(&report, &rows[done++]);
	write_run(&report);
	if (report.parts_changed)
		write_overflow(&report, rows[done - 1].change);
	return done;
}

/* Sorts by batch number, because the clock can be set back. */
static int by_arrival(const void *left, const void *right)
{
	const struct live_row *a = left, *b = right;

	if (a->process != b->process)
		return ORDER(a->process, b->process);
	return a->change->batch != b->change->batch ? ORDER(a->change->batch, b->change->batch)
						    : ORDER(a->context, b->context);
}

void live_write(struct item_writer *items, const struct table *changes)
{
	struct live_row *rows = db_allocated(items->db, calloc(changes->count + 1, sizeof *rows));
	size_t count = 0;

	if (!rows)
		return;
	TABLE_FOREACH (struct live_change, change, changes)
		if (change->reported && change->key.memory == items->db->memory)
			rows[count++] = (struct live_row){
				change->key.process->item.row,
				items_context_row(items, change->key.process->series,
						  change->key.stack),
				change};
	qsort(rows, count, sizeof *rows, by_arrival);
	for (size_t done = 0; done < count && !items->db->error;)
		done += write_report(items, rows + done, count - done);
	free(rows);
}

void live_replace_all(struct db *db, int64_t process, int64_t time_ms, struct table *levels)
{
	sqlite3_stmt *row =
		db_query(db, "SELECT context FROM live WHERE process = ?", "i", process);
	struct report report;

	while (db_step(db, row))
		db_allocated(db, table_insert(levels, &(int64_t){db_optional(row, 0)}, NULL));
	db_run(db, "UPDATE processes SET folded = 2 WHERE id = ? AND folded = 1", "i", process);
	begin_report(&report, db, process);
	TABLE_FOREACH (struct context_level, level, levels)
		write_context(&report, level->key,
			      &(struct live_change){.time_ms = time_ms, .live = level->live});
	write_run(&report);
}

void live_restore(struct db *db, int64_t process, const struct restored_row *rows, size_t count)
{
	struct report report;

	begin_report(&report, db, process);
	for (const struct restored_row *row = rows; row < rows + count; row++) {
		write_context(&report, row->context,
			      &(struct live_change){.time_ms = row->time_ms,
						    .live = row->tally,
						    .held = row->mib});
		write_run(&report);
	}
}

static void write_one(struct report *report, enum memory_kind memory, int64_t context,
		      const struct live_change *change)
{
	report->db->memory = memory;
	write_context(report, context, change);
	write_run(report);
	report->db->memory = MEMORY_HEAP;
}

void live_set_inherited(struct db *db, int64_t process, int64_t context, int64_t time_ms,
			const struct tally *counted, const struct tally *elsewhere)
{
	struct tally before = stored_heritage(db, process, context);
	struct live_change change = {.time_ms = time_ms, .live = *elsewhere};
	struct report report;
	sqlite3_stmt *row;

	begin_report(&report, db, process);
	write_one(&report, MEMORY_ELSEWHERE, context, &change);
	tally_add(&change.live, counted);
	write_one(&report, MEMORY_INHERITED, context, &change);
	if (before.count == counted->count && before.bytes == counted->bytes)
		return;
	change.live = (struct tally){0};
	row = db_query(db,
		       "SELECT " LIVE_COLUMNS ", " MIB_COLUMNS
		       " FROM live WHERE process = ? AND context = ?",
		       "ii", process, context);
	while (db_step(db, row)) {
		change.live = columns_tally(row, 0);
		columns_mib(db, row, TALLY_COLUMN_COUNT, &change.held);
	}
	subtract(&change.live, before);
	tally_add(&change.live, counted);
	write_one(&report, MEMORY_HEAP, context, &change);
	mib_clear(&change.held);
}
