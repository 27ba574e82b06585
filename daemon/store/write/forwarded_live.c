/* Stores forwarded processes and their live rows, and keeps the sum over the running ones. */
#include <stdlib.h>

#include "daemon/store/db/columns.h"
#include "daemon/store/db/row_array.h"
#include "daemon/store/db/twins.h"
#include "daemon/store/write/forwarded.h"
#include "daemon/store/write/levels.h"
#include "daemon/store/write/peaks.h"
#include "daemon/store/write/processes.h"
#include "daemon/store/write/residency.h"
#include "daemon/store/write/unfreed.h"
#include "daemon/store/write/windows.h"

#define RUN_ROWS 128
/*
 * More than any process can hold. Levels are later subtracted from the sums, which must not
 * saturate.
 */
#define MOST_HELD ((int64_t)1 << 48)

struct summed_change {
	struct summed_key {
		int64_t series, start_ms, context, memory;
	} key;
	struct tally by; /* signed */
};

/* A process of the delta, as it is stored. */
struct holder {
	int64_t row; /* 0 if the delta is out of date for it */
	int64_t summed_series;
	/* The earliest of its live rows of each kind; or NULL. */
	const struct delta_row *first_rows[MEMORY_KIND_COUNT];
};

struct live_run {
	int64_t process;
	size_t count;
	struct context_row rows[RUN_ROWS];
};

void forwarded_live_begin(struct forwarded *forwarded)
{
	forwarded->summed_changes = TABLE_OF(struct summed_change);
}

static void change_sum(struct forwarded *forwarded, const struct holder *holder, int64_t time_ms,
		       int64_t context, const struct tally *level, int sign)
{
	struct summed_key key = {holder->summed_series,
				 window_start(MIN(time_ms, forwarded->now_ms),
					      forwarded->resolutions[RESOLUTION_FINEST].span_ms),
				 context, forwarded->db->memory};
	struct tally capped = *level;
	struct summed_change *change;

	if (!level->count || !MEMORY_IS_IN(key.memory, KINDS_SUMMED) ||
	    !(change = db_allocated(forwarded->db,
				    table_insert(&forwarded->summed_changes, &key, NULL))))
		return;
	capped.count = MIN(level->count, MOST_HELD);
	capped.bytes = MIN(level->bytes, MOST_HELD);
	capped.samples = MIN(level->samples, MOST_HELD);
	tally_add_signed(&change->by, &capped, sign);
}

static void write_level(struct forwarded *forwarded, const struct holder *holder, int64_t time_ms,
			int64_t context, const struct tally *level)
{
	levels_note(forwarded->db, holder->row, true, MIN(time_ms, forwarded->now_ms), context,
		    level);
}

/* Puts all that a process holds into the sum, or takes it out. */
static void change_sum_by_all(struct forwarded *forwarded, const struct holder *holder,
			      int64_t time_ms, int sign)
{
	FOREACH_MEMORY (forwarded->db, KINDS_SUMMED) {
		sqlite3_stmt *row =
			db_query(forwarded->db,
				 "SELECT context, " LIVE_COLUMNS " FROM live WHERE process = ?",
				 "i", holder->row);

		while (db_step(forwarded->db, row)) {
			struct tally level = columns_tally(row, 1);

			change_sum(forwarded, holder, time_ms, db_optional(row, 0), &level, sign);
		}
	}
}

/*
 * Ends the levels that a snapshot of the process lacks. A host of the first release may have merged
 * later reports into the snapshot, so the snapshot is the process's first window in the delta.
 */
static void end_missing_levels(struct forwarded *forwarded, const struct delta *delta,
			       const struct holder *holder, int64_t reported_ms)
{
	const struct delta_row *first = holder->first_rows[forwarded->db->memory];
	int64_t time_ms = first ? first->time_ms : reported_ms;
	struct delta_key key = first ? first->key : (struct delta_key){0};
	sqlite3_stmt *row = db_query(forwarded->db,
				     "SELECT context, " LIVE_COLUMNS " FROM live WHERE process = ?",
				     "i", holder->row);

	while (db_step(forwarded->db, row)) {
		struct tally level = columns_tally(row, 1);

		key.context = db_optional(row, 0);
		if (first && table_find(&delta->rows, &key))
			continue;
		change_sum(forwarded, holder, time_ms, key.context, &level, -1);
		write_level(forwarded, holder, time_ms, key.context, &(struct tally){0});
		db_run(forwarded->db, "DELETE FROM live WHERE process = ? AND context = ?", "ii",
		       holder->row, key.context);
	}
}

void forwarded_lose_process(struct forwarded *forwarded, int64_t process, int64_t summed_series,
			    int64_t ended_ms)
{
	change_sum_by_all(forwarded, &(struct holder){process, summed_series, {0}}, ended_ms, -1);
	db_run(forwarded->db, "UPDATE processes SET state = 'lost', ended_ms = ? WHERE id = ?",
	       "ii", ended_ms, process);
	unfreed_count(forwarded->db, forwarded->resolutions, process, summed_series);
}

/* A host's clock may be ahead of this one. */
static int64_t write_process(struct forwarded *forwarded, const struct delta_process *process,
			     int64_t series, int64_t host)
{
	struct process info = process->info;

	info.started_ms = MIN(info.started_ms, forwarded->now_ms);
	info.reported_ms = MIN(info.reported_ms, forwarded->now_ms);
	info.ended_ms = MIN(info.ended_ms, forwarded->now_ms);
	return process_write_row(forwarded->db, &info, series,
				 (struct process_place){host, "", UNKNOWN},
				 process->has_stats ? &process->stats : NULL);
}

/*
 * Fills in the holder's row, unless the delta is out of date for this process: a clone of a host
 * knows the original's processes too, but only as they were.
 */
static void take_process(struct forwarded *forwarded, const struct delta_process *process,
			 struct series_rows series, int64_t host, struct holder *holder)
{
	sqlite3_stmt *row = db_query(
		forwarded->db,
		"SELECT ended_ms, host_id IS NULL OR series != ?2 OR batch > ?3 OR (state = 'exited' AND NOT ?4),"
		" unconfirmed FROM processes WHERE token = ?1",
		"biii", process_token(&process->info), series.own, process->info.batch,
		(int64_t)(process->info.state == PROCESS_EXITED));
	int64_t ended_ms = UNKNOWN;
	bool is_outdated = false, is_unconfirmed = false;

	while (db_step(forwarded->db, row)) {
		ended_ms = db_optional(row, 0);
		is_outdated = db_optional(row, 1);
		is_unconfirmed = db_optional(row, 2);
	}
	if (is_outdated)
		return;
	holder->row = write_process(forwarded, process, series.own, host);
	holder->summed_series = series.summed;
	if (is_unconfirmed)
		db_run(forwarded->db, "UPDATE processes SET unconfirmed = 0 WHERE id = ?", "i",
		       holder->row);
	/*
	 * Undo the end that was stored, since a process that was marked as lost can come back. If
	 * the process has ended, forwarded_processes takes it out again after its new rows.
	 */
	if (ended_ms == UNKNOWN)
		return;
	change_sum_by_all(forwarded, holder, ended_ms, 1);
	unfreed_take_back(forwarded->db, forwarded->resolutions, holder->row, series.summed);
}

static void note_first_rows(const struct delta *delta, struct holder *holders)
{
	TABLE_FOREACH (struct delta_row, row, &delta->rows) {
		const struct delta_row **first;

		if (row->key.kind != DELTA_LIVE)
			continue;
		first = &holders[row->key.owner].first_rows[row->key.memory];
		if (!*first || row->time_ms < (*first)->time_ms)
			*first = row;
	}
}

static void write_run(struct db *db, struct live_run *run)
{
	if (run->count)
		row_array_replace_live(db, run->process, run->rows, run->count);
	run->count = 0;
}

static void take_live_row(struct forwarded *forwarded, struct live_run *run,
			  const struct holder *holder, const struct delta_row *row)
{
	struct db *db = forwarded->db;
	int64_t context = row->key.context;
	sqlite3_stmt *statement;
	struct tally old = {0};

	/*
	 * A context can appear again for a later window, and its earlier row must be stored by
	 * then.
	 */
	if (run->count && (run->count == RUN_ROWS || run->process != holder->row ||
			   run->rows[run->count - 1].context >= context))
		write_run(db, run);
	statement =
		db_query(db, "SELECT " LIVE_COLUMNS " FROM live WHERE process = ? AND context = ?",
			 "ii", holder->row, context);
	while (db_step(db, statement))
		old = columns_tally(statement, 0);
	change_sum(forwarded, holder, row->time_ms, context, &old, -1);
	change_sum(forwarded, holder, row->time_ms, context, &row->tally, 1);
	if (old.count != row->tally.count || old.bytes != row->tally.bytes)
		write_level(forwarded, holder, row->time_ms, context, &row->tally);
	run->process = holder->row;
	if (row->tally.count)
		run->rows[run->count++] = (struct context_row){context, row->tally, row->mib};
	else
		db_run(db, "DELETE FROM live WHERE process = ? AND context = ?", "ii", holder->row,
		       context);
}

static void take_peaks(struct forwarded *forwarded, const struct delta *delta,
		       const struct holder *holders)
{
	const struct delta_peak *previous = NULL;

	TABLE_FOREACH (struct delta_peak, sent, &delta->peaks) {
		sent->peak.time_ms = MIN(sent->peak.time_ms, forwarded->now_ms);
		if (holders[sent->key.process].row)
			peaks_write_forwarded(forwarded->db, forwarded->resolutions,
					      holders[sent->key.process].row, sent, previous);
		previous = sent;
	}
}

void forwarded_processes(struct forwarded *forwarded, const struct delta *delta,
			 const struct series_rows *series, int64_t host)
{
	struct holder *holders =
		db_allocated(forwarded->db, calloc(delta->processes.count + 1, sizeof *holders));
	struct live_run run = {0};

	if (!holders)
		return;
	note_first_rows(delta, holders);
	TABLE_FOREACH (struct delta_process, process, &delta->processes) {
		struct holder *holder = &holders[table_index(&delta->processes, process)];

		take_process(forwarded, process, series[process->series], host, holder);
		if (holder->row && process->starts_afresh)
			FOREACH_MEMORY (forwarded->db, KINDS_ALL)
				end_missing_levels(forwarded, delta, holder,
						   process->info.reported_ms);
	}
	FOREACH_MEMORY (forwarded->db, KINDS_ALL) {
		TABLE_FOREACH (struct delta_row, row, &delta->rows)
			if (row->key.kind == DELTA_LIVE &&
			    row->key.memory == forwarded->db->memory && holders[row->key.owner].row)
				take_live_row(forwarded, &run, &holders[row->key.owner], row);
		write_run(forwarded->db, &run);
	}
	TABLE_FOREACH (struct delta_residency, each, &delta->residencies)
		if (holders[each->key.process].row)
			residency_write(forwarded->db, forwarded->resolutions,
					holders[each->key.process].row, true,
					MIN(each->time_ms, forwarded->now_ms), each->residency);
	TABLE_FOREACH (struct delta_process, process, &delta->processes) {
		const struct holder *holder = &holders[table_index(&delta->processes, process)];

		if (!holder->row || process->info.ended_ms == UNKNOWN)
			continue;
		change_sum_by_all(forwarded, holder, process->info.ended_ms, -1);
		unfreed_count(forwarded->db, forwarded->resolutions, holder->row,
			      holder->summed_series);
	}
	take_peaks(forwarded, delta, holders);
	free(holders);
}

#define ADD_EXCLUDED(member, type, allocated, live) , live = live + excluded.live

static void add_change(struct db *db, int64_t resolution, int64_t start_ms,
		       const struct summed_change *change)
{
	sqlite3_stmt *statement = db_query(
		db,
		"INSERT INTO summed_live (resolution, series, start_ms, context, " LIVE_COLUMNS ")"
		" VALUES (?, ?, ?, ?, " TALLY_MARKS ")"
		" ON CONFLICT DO UPDATE SET " FIELD_TEXT_OF(TALLY_FIELDS(ADD_EXCLUDED)),
		"iiii", resolution, change->key.series, start_ms, change->key.context);

	columns_bind_tally(statement, 5, &change->by);
	db_step(db, statement);
}

static void write_change(struct forwarded *forwarded, const struct summed_change *change)
{
	const struct summed_key *key = &change->key;
	struct db *db = forwarded->db;

	add_change(db, RESOLUTION_NOW, 0, change);
	if (change->by.count < 0)
		db_run(db,
		       "DELETE FROM summed_live WHERE resolution = ? AND series = ? AND start_ms = 0 AND context = ? AND NOT live_objects AND NOT live_bytes",
		       "iii", (int64_t)RESOLUTION_NOW, key->series, key->context);
	for (int64_t i = 0; i < RESOLUTION_COUNT; i++)
		if (windows_are_kept(db, forwarded->resolutions, i, key->start_ms))
			add_change(db, i,
				   window_start(key->start_ms, forwarded->resolutions[i].span_ms),
				   change);
}

void forwarded_live_end(struct forwarded *forwarded)
{
	TABLE_FOREACH (struct summed_change, change, &forwarded->summed_changes) {
		forwarded->db->memory = (enum memory_kind)change->key.memory;
		if (change->by.count || change->by.bytes || change->by.samples ||
		    change->by.bytes_variance != 0)
			write_change(forwarded, change);
	}
	forwarded->db->memory = MEMORY_HEAP;
	table_free(&forwarded->summed_changes);
}
