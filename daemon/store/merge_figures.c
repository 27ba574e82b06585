#include <stdlib.h>

#include "daemon/store/db/columns.h"
#include "daemon/store/db/twins.h"
#include "daemon/store/merge_state.h"
#include "daemon/store/write/live.h"
#include "daemon/store/write/outbox.h"
#include "daemon/store/write/peaks.h"
#include "daemon/store/write/processes.h"
#include "daemon/store/write/residency.h"
#include "daemon/store/write/unfreed.h"
#include "daemon/store/write/windows.h"
#include "proto/base/clock.h"
#include "proto/model/gaps.h"

#define ROWS_AT_ONCE 4096

struct process_copy {
	struct merge_state *state;
	int64_t row, reported_ms;
};

/* Another machine's clock may be ahead. */
static int64_t not_after_now(int64_t time_ms)
{
	return MIN(time_ms, wall_ms());
}

/* Returns whether enough rows wait to be written. */
static bool keep_row(struct merge_state *state, const struct reading *reading, struct tally tally,
		     int64_t time_ms)
{
	struct restored_row row = {not_after_now(time_ms),
				   merge_context_row(state, reading->context), .tally = tally};

	if (!mib_merge(&row.mib, &reading->mib) || !buf_push(&state->rows, &row, sizeof row)) {
		mib_clear(&row.mib);
		db_out_of_memory(state->db);
	}
	return BUF_COUNT(&state->rows, struct restored_row) >= ROWS_AT_ONCE;
}

static void forget_rows(struct merge_state *state)
{
	for (size_t i = 0; i < BUF_COUNT(&state->rows, struct restored_row); i++)
		mib_clear(&BUF_ITEMS(&state->rows, struct restored_row)[i].mib);
	buf_truncate(&state->rows, 0);
}

static void write_windows(struct merge_state *state)
{
	size_t count = BUF_COUNT(&state->rows, struct restored_row);
	struct row_change *windows = db_allocated(state->db, calloc(count + 1, sizeof *windows));

	for (size_t i = 0; windows && i < count; i++) {
		const struct restored_row *row = &BUF_ITEMS(&state->rows, struct restored_row)[i];

		windows[i] = (struct row_change){state->series_row, row->time_ms, row->context,
						 &row->tally, &row->mib};
		outbox_note_window(state->db, state->series_row, row->time_ms, row->context,
				   &row->tally, &row->mib);
	}
	if (windows)
		windows_add(state->db, state->resolutions, windows, count);
	free(windows);
	forget_rows(state);
}

static void take_window(void *argument, const struct series *series UNUSED,
			const struct reading *reading)
{
	struct merge_state *state = argument;
	struct merge *merge = state->merge;

	if (state->db->memory == MEMORY_HEAP) {
		merge->allocs = saturating_add(merge->allocs, reading->allocated.count);
		merge->alloc_bytes = saturating_add(merge->alloc_bytes, reading->allocated.bytes);
	}
	if (keep_row(state, reading, reading->allocated, reading->time_ms))
		write_windows(state);
}

static void copy_checks(struct merge_state *state, const struct range_piece *piece)
{
	struct db *source = &state->source.db;
	sqlite3_stmt *row = db_query(
		source,
		"SELECT start_ms, context, kind, count FROM sanitizer_stats"
		" WHERE resolution = ? AND series = ? AND start_ms >= ? AND start_ms < ?",
		"iiii", piece->resolution, state->series->row, piece->from_ms, piece->to_ms);

	while (db_step(source, row)) {
		int64_t time_ms = not_after_now(db_optional(row, 0));
		int64_t context = merge_context_row(state, db_optional(row, 1));
		struct checks checks = {db_optional(row, 2), db_optional(row, 3)};

		state->merge->checks = saturating_add(state->merge->checks, checks.count);
		windows_add_checks(state->db, state->resolutions, false, state->series_row, time_ms,
				   context, &checks);
		outbox_note_checks(state->db, state->series_row, time_ms, context, &checks);
	}
}

void merge_windows(struct merge_state *state)
{
	struct reader *source = &state->source;

	FOREACH_MEMORY (state->db, KINDS_WITH_WINDOWS) {
		source->db.memory = state->db->memory;
		READ(windows, source, (struct series_set){state->series, 1}, &state->range,
		     &(struct scan){.detail = DETAIL_ALL, .by_window = true}, take_window, state);
		write_windows(state);
	}
	source->db.memory = MEMORY_HEAP;
	for (size_t i = 0; i < state->range.count; i++)
		copy_checks(state, &state->range.pieces[i]);
}

static void write_levels(const struct process_copy *copy)
{
	struct merge_state *state = copy->state;

	live_restore(state->db, copy->row, BUF_ITEMS(&state->rows, struct restored_row),
		     BUF_COUNT(&state->rows, struct restored_row));
	forget_rows(state);
}

/* What a process held at its last report has no time of its own. */
static void take_level(void *argument, const struct series *series UNUSED,
		       const struct reading *reading)
{
	const struct process_copy *copy = argument;

	if (keep_row(copy->state, reading, reading->live,
		     reading->time_ms ? reading->time_ms : copy->reported_ms))
		write_levels(copy);
}

static void copy_levels(struct process_copy *copy, const struct process *process)
{
	struct merge_state *state = copy->state;
	struct reader *source = &state->source;

	FOREACH_MEMORY (state->db, KINDS_ALL) {
		source->db.memory = state->db->memory;
		READ(level_changes, source, process, &state->range,
		     &(struct scan){.detail = DETAIL_NONE}, take_level, copy);
		write_levels(copy);
		READ(live, source, (struct process_set){process, 1},
		     &(struct scan){.detail = DETAIL_ALL}, take_level, copy);
		write_levels(copy);
	}
	source->db.memory = MEMORY_HEAP;
}

static void take_peak(void *argument, const struct process *process UNUSED, int64_t context,
		      const struct peak *peak)
{
	const struct process_copy *copy = argument;
	struct merge_state *state = copy->state;

	peaks_restore(state->db, state->resolutions, copy->row,
		      context ? merge_context_row(state, context) : 0,
		      &(struct peak){not_after_now(peak->time_ms), peak->bytes, peak->variance});
}

static void take_residency(void *argument, int64_t time_ms, const struct residency *residency)
{
	const struct process_copy *copy = argument;

	residency_write(copy->state->db, copy->state->resolutions, copy->row, false,
			not_after_now(time_ms), *residency);
}

/*
 * If the process still runs on this machine and reports again, these keep it from counting twice.
 */
static void copy_totals(const struct process_copy *copy, const struct process *process)
{
	struct db *source = &copy->state->source.db, *db = copy->state->db;
	sqlite3_stmt *row = db_query(
		source, "SELECT stack, freed, " ALLOCATED_COLUMNS " FROM totals WHERE process = ?",
		"i", process->row);

	while (db_step(source, row)) {
		struct tally allocated = columns_tally(row, 2);
		sqlite3_stmt *insert =
			db_query(db,
				 "REPLACE INTO totals (process, stack, freed, " ALLOCATED_COLUMNS
				 ") VALUES (?, ?, ?, " TALLY_MARKS ")",
				 "iit", copy->row, sqlite3_column_int64(row, 0), db_text(row, 1));

		columns_bind_tally(insert, 4, &allocated);
		db_step(db, insert);
	}
}

/* Nothing more will be heard of a process that still ran when the file was made. */
static int64_t write_process(struct merge_state *state, const struct process *process)
{
	struct process info = *process;
	struct stats stats;
	bool has_stats = READ(stats, &state->source, process, &stats);

	if (info.ended_ms == UNKNOWN || info.state < PROCESS_EXITED) {
		info.state = PROCESS_LOST;
		info.ended_ms = info.reported_ms;
		info.gaps |= GAP_END_UNSEEN;
	}
	info.started_ms = not_after_now(info.started_ms);
	info.reported_ms = not_after_now(info.reported_ms);
	info.ended_ms = not_after_now(info.ended_ms);
	return process_write_row(state->db, &info, state->series_row,
				 (struct process_place){UNKNOWN, "", UNKNOWN},
				 has_stats ? &stats : NULL);
}

void merge_process(void *argument, const struct process *process)
{
	static const struct range days = {0, RANGE_OPEN, 1, {{RESOLUTION_COARSEST, 0, RANGE_OPEN}}};
	struct merge_state *state = argument;
	struct process_copy copy = {state, write_process(state, process), process->reported_ms};
	struct reader *source = &state->source;
	struct process_set one = {process, 1};

	outbox_note_process(state->db, copy.row);
	copy_levels(&copy, process);
	READ(peaks, source, one, &state->range, false, take_peak, &copy);
	READ(peaks, source, one, &days, true, take_peak, &copy);
	READ(residency, source, process, &state->range, take_residency, &copy);
	READ(residency, source, process, NULL, take_residency, &copy);
	if (process->ended_ms == UNKNOWN)
		copy_totals(&copy, process);
	unfreed_count(state->db, state->resolutions, copy.row, 0);
}
