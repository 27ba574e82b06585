/* Merges changes into the stored rows, on the writer's thread. */
#include <stdlib.h>

#include "daemon/store/db/columns.h"
#include "daemon/store/db/twins.h"
#include "daemon/store/write/changes.h"
#include "daemon/store/write/inheritance.h"
#include "daemon/store/write/live.h"
#include "daemon/store/write/outbox.h"
#include "daemon/store/write/peaks.h"
#include "daemon/store/write/residency.h"
#include "daemon/store/write/totals.h"
#include "daemon/store/write/unfreed.h"
#include "daemon/store/write/windows.h"

struct writing {
	struct item_writer items;
	struct db *db;
	struct resolution resolutions[RESOLUTION_IDS];
};

static void write_windows(struct writing *writing, const struct table *windows)
{
	struct row_change *rows =
		db_allocated(writing->db, calloc(windows->count + 1, sizeof *rows));
	size_t count = 0;

	if (!rows)
		return;
	TABLE_FOREACH (struct window_change, change, windows)
		if (change->key.memory == writing->db->memory &&
		    (change->allocated.count || !mib_is_empty(&change->freed)))
			rows[count++] = (struct row_change){
				items_series_row(&writing->items, change->key.series),
				change->key.start_ms,
				items_context_row(&writing->items, change->key.series,
						  change->key.stack),
				&change->allocated, &change->freed};
	for (const struct row_change *row = rows; writing->db->outbox && row < rows + count; row++)
		outbox_note_window(writing->db, row->owner, row->time_ms, row->context, row->tally,
				   row->mib);
	windows_add(writing->db, writing->resolutions, rows, count);
	free(rows);
}

/*
 * Counts the blocks of an exited process as freed, as LLVM does. Its live rows stay for --pid, but
 * other queries ignore their MIBs from now on.
 */
static void merge_live_for_good(struct writing *writing, const struct process_change *change)
{
	sqlite3_stmt *live = db_query(writing->db,
				      "SELECT context, 0, 0, 0, 0, 0, " MIB_COLUMNS
				      " FROM live WHERE process = ?",
				      "i", change->key->item.row);

	windows_add_selected(writing->db, writing->resolutions, change->key->series->item.row,
			     change->info.ended_ms, live);
	totals_forget(writing->db, change->key->item.row);
	outbox_note_goodbye(writing->db, change->key->item.row, change->key->series->item.row,
			    change->info.ended_ms);
}

static void write_process(struct writing *writing, const struct process_change *change)
{
	int64_t row = items_write_process(&writing->items, change->key, &change->info,
					  change->has_stats ? &change->stats : NULL);

	unfreed_take_back(writing->db, writing->resolutions, row, 0);
	outbox_note_process(writing->db, row);
}

static void write_checks(struct writing *writing, const struct checks_change *change)
{
	const struct window_key *key = &change->key.window;
	int64_t series = items_series_row(&writing->items, key->series);
	int64_t context = items_context_row(&writing->items, key->series, key->stack);
	struct checks checks = {change->key.kind, change->count};

	windows_add_checks(writing->db, writing->resolutions, false, series, key->start_ms, context,
			   &checks);
	outbox_note_checks(writing->db, series, key->start_ms, context, &checks);
}

static void write_import(struct writing *writing, const struct import_change *change)
{
	db_run(writing->db,
	       "REPLACE INTO imports (digest, uid, series, time_ms) VALUES (?, ?, ?, ?)", "biii",
	       (struct slice){change->key.digest, sizeof change->key.digest}, change->key.uid,
	       items_series_row(&writing->items, change->series), change->time_ms);
}

void changes_write(struct db *db, void *argument)
{
	struct changes *changes = argument;
	struct writing writing = {.items = {.db = db, .max_contexts = changes->max_contexts},
				  .db = db};

	resolutions_read(db, writing.resolutions);
	TABLE_FOREACH (struct process_change, change, &changes->processes)
		if (change->reported)
			write_process(&writing, change);
	TABLE_FOREACH (struct residency_change, change, &changes->residencies)
		if (change->reported)
			residency_write(db, writing.resolutions, change->key.process->item.row,
					false, change->time_ms, change->residency);
	FOREACH_MEMORY (db, KINDS_WITH_WINDOWS)
		write_windows(&writing, &changes->windows);
	FOREACH_MEMORY (db, KINDS_CHOSEN)
		totals_write(&writing.items, writing.resolutions, &changes->totals);
	TABLE_FOREACH (struct checks_change, change, &changes->checks)
		if (change->count)
			write_checks(&writing, change);
	TABLE_FOREACH (struct import_change, change, &changes->imports)
		write_import(&writing, change);
	FOREACH_MEMORY (db, KINDS_SUMMED)
		live_write(&writing.items, &changes->live);
	for (size_t i = 0; i < BUF_COUNT(&changes->dumps, struct dump_change); i++)
		dump_change_write(&writing.items, writing.resolutions,
				  &BUF_ITEMS(&changes->dumps, struct dump_change)[i]);
	inheritance_write(&writing.items, changes);
	peaks_write(&writing.items, writing.resolutions, &changes->peaks);
	TABLE_FOREACH (struct process_change, change, &changes->processes)
		if (change->reported && change->info.ended_ms != UNKNOWN)
			unfreed_count(db, writing.resolutions, change->key->item.row, 0);
	/* Nothing changes a process after its goodbye, so this happens once. */
	TABLE_FOREACH (struct process_change, change, &changes->processes)
		if (change->reported && change->info.state == PROCESS_EXITED)
			FOREACH_MEMORY (db, KINDS_WITH_WINDOWS)
				merge_live_for_good(&writing, change);
	changes->added_locations = writing.items.added_locations;
}
