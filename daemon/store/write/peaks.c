#include "daemon/store/write/peaks.h"

#include "daemon/store/write/changes.h"
#include "daemon/store/write/outbox.h"
#include "daemon/store/write/windows.h"

#define COLUMNS "process, resolution, start_ms, context, time_ms, bytes, variance"
#define UPSERT(bytes, variance)                                                 \
	"INSERT INTO peaks (" COLUMNS ") VALUES (?, ?, ?, ?, ?, ?, ?)"          \
	" ON CONFLICT DO UPDATE SET time_ms = excluded.time_ms, bytes = " bytes \
	", variance = " variance
#define REPLACING UPSERT("excluded.bytes", "excluded.variance")

static sqlite3_stmt *bind_row(struct db *db, const char *sql, int64_t process, int64_t resolution,
			      int64_t span_ms, int64_t context, const struct peak *peak)
{
	sqlite3_stmt *statement =
		db_query(db, sql, "iiiiii", process, resolution,
			 window_start(peak->time_ms, span_ms), context, peak->time_ms, peak->bytes);

	if (statement)
		sqlite3_bind_double(statement, 7, peak->variance);
	return statement;
}

/* It compares as peak_is_higher does. Returns whether any row has changed. */
static bool write_height(struct db *db, const struct resolution *resolutions, int64_t count,
			 int64_t process, const struct peak *peak)
{
	bool has_changed = false;

	for (int64_t i = 0; i < count; i++) {
		if (!windows_are_kept(db, resolutions, i, peak->time_ms))
			continue;
		db_step(db, bind_row(db,
				     REPLACING " WHERE (excluded.bytes, excluded.variance, time_ms)"
					       " > (bytes, variance, excluded.time_ms)",
				     process, i, resolutions[i].span_ms, 0, peak));
		has_changed |= sqlite3_changes(db->handle) > 0;
	}
	return has_changed;
}

static void forget_stacks_before(struct db *db, int64_t process, int64_t day_ms, int64_t time_ms)
{
	db_run(db,
	       "DELETE FROM peaks WHERE process = ? AND resolution = 2 AND start_ms = ?"
	       " AND context > 0 AND time_ms < ?",
	       "iii", process, day_ms, time_ms);
}

/* It adds, because several stacks can share the overflow context. */
static void add_stack(struct db *db, int64_t process, int64_t context, const struct peak *peak)
{
	sqlite3_stmt *sum =
		bind_row(db,
			 UPSERT("CAST(bytes + excluded.bytes AS INTEGER)",
				"variance + excluded.variance") " WHERE time_ms = excluded.time_ms",
			 process, RESOLUTION_COARSEST, DAY_MS, context, peak);

	db_step(db, sum);
	if (!db->outbox)
		return;
	sum = db_query(db,
		       "SELECT time_ms, bytes, variance FROM peaks"
		       " WHERE process = ? AND resolution = 2 AND start_ms = ? AND context = ?",
		       "iii", process, window_start(peak->time_ms, DAY_MS), context);
	while (db_step(db, sum))
		outbox_note_peak(db, process, context,
				 &(struct peak){db_optional(sum, 0), db_optional(sum, 1),
						sqlite3_column_double(sum, 2)});
}

void peaks_write(struct item_writer *items, const struct resolution resolutions[RESOLUTION_IDS],
		 const struct buf *changes)
{
	struct db *db = items->db;

	for (size_t i = 0; i < BUF_COUNT(changes, struct peak_change) && !db->error; i++) {
		const struct peak_change *change = &BUF_ITEMS(changes, struct peak_change)[i];
		const struct peak *peak = &change->peak;
		int64_t process = change->process->item.row;

		if (change->part == PEAK_OF_THE_DAY)
			forget_stacks_before(db, process, window_start(peak->time_ms, DAY_MS),
					     peak->time_ms + 1);
		if (change->part != PEAK_STACK) {
			if (write_height(db, resolutions, RESOLUTION_COUNT, process, peak))
				outbox_note_peak(db, process, 0, peak);
		} else if (windows_are_kept(db, resolutions, RESOLUTION_COARSEST, peak->time_ms)) {
			add_stack(db, process,
				  items_context_row(items, change->process->series, change->stack),
				  peak);
		}
	}
}

void peaks_write_forwarded(struct db *db, const struct resolution resolutions[RESOLUTION_IDS],
			   int64_t process, const struct delta_peak *sent,
			   const struct delta_peak *previous)
{
	const struct peak *peak = &sent->peak;

	if (!sent->key.context) {
		write_height(db, resolutions, RESOLUTION_IDS, process, peak);
		return;
	}
	if (!windows_are_kept(db, resolutions, RESOLUTION_COARSEST, peak->time_ms))
		return;
	if (!previous || !previous->key.context || previous->key.process != sent->key.process ||
	    previous->peak.time_ms != peak->time_ms)
		forget_stacks_before(db, process, window_start(peak->time_ms, DAY_MS),
				     peak->time_ms);
	db_step(db, bind_row(db, REPLACING " WHERE excluded.time_ms >= time_ms", process,
			     RESOLUTION_COARSEST, DAY_MS, sent->key.context, peak));
}

void peaks_restore(struct db *db, const struct resolution resolutions[RESOLUTION_IDS],
		   int64_t process, int64_t context, const struct peak *peak)
{
	if (!context && write_height(db, resolutions, RESOLUTION_COUNT, process, peak))
		outbox_note_peak(db, process, 0, peak);
	if (context && windows_are_kept(db, resolutions, RESOLUTION_COARSEST, peak->time_ms))
		add_stack(db, process, context, peak);
}

void peaks_remove(struct db *db, int64_t series, int64_t from_ms, int64_t to_ms)
{
#define OF_SERIES " WHERE process IN (SELECT id FROM processes WHERE series = ?1)"
	db_run(db, "DELETE FROM peaks" OF_SERIES " AND time_ms >= ?2 AND time_ms < ?3", "iii",
	       series, from_ms, to_ms);
	/* An hour or a day that has lost its peak gets the highest of what is left of it. */
	for (int64_t i = RESOLUTION_HOUR; i < RESOLUTION_COUNT; i++)
		db_run(db,
		       "INSERT OR IGNORE INTO peaks (" COLUMNS ") SELECT process, ?2,"
		       " start_ms - start_ms % ?3, 0, time_ms, max(bytes), variance FROM peaks" OF_SERIES
		       " AND resolution = ?2 - 1 GROUP BY 1, 3",
		       "iii", series, i, i == RESOLUTION_HOUR ? HOUR_MS : DAY_MS);
}
