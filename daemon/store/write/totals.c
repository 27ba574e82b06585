#include "daemon/store/write/totals.h"

#include <stdlib.h>

#include "daemon/store/db/columns.h"
#include "daemon/store/write/changes.h"
#include "daemon/store/write/outbox.h"
#include "daemon/store/write/windows.h"
#include "proto/model/totals.h"

struct figures {
	struct tally allocated;
	struct mib freed;
};

static void read_stored(struct db *db, const struct totals_change *change, struct figures *stored)
{
	sqlite3_stmt *row = db_query(db,
				     "SELECT " ALLOCATED_COLUMNS
				     ", freed FROM totals WHERE process = ? AND stack = ?",
				     "ii", change->process->item.row, (int64_t)change->stack_id);

	*stored = (struct figures){0};
	while (db_step(db, row)) {
		const char *sums = db_text(row, TALLY_COLUMN_COUNT);

		stored->allocated = columns_tally(row, 0);
		if (!sums)
			db_out_of_memory(db);
		columns_list(sums, stored->freed.field, MIB_FIELD_COUNT);
	}
}

static void write_stored(struct db *db, const struct totals_change *change,
			 const struct figures *stored)
{
	struct buf sums = {0};
	sqlite3_stmt *statement;
	const char *text;

	columns_put_list(&sums, stored->freed.field,
			 mib_is_empty(&stored->freed) ? 0 : MIB_FIELD_COUNT);
	text = buf_text(&sums);
	if (sums.failed)
		db_out_of_memory(db);
	statement = db_query(db,
			     "REPLACE INTO totals (process, stack, freed, " ALLOCATED_COLUMNS
			     ") VALUES (?, ?, ?, " TALLY_MARKS ")",
			     "iit", change->process->item.row, (int64_t)change->stack_id, text);
	columns_bind_tally(statement, 4, &stored->allocated);
	db_step(db, statement);
	buf_free(&sums);
}

/* Retention has deleted a folded process's totals, so nothing tells what is new in them. */
static bool has_no_base(struct db *db, const struct process_item *process)
{
	return db_integer(
		db,
		db_query(db,
			 "UPDATE processes SET gaps = gaps | ? WHERE id = ? AND folded RETURNING 1",
			 "ii", (int64_t)GAP_UNREADABLE, process->item.row),
		0);
}

void totals_write(struct item_writer *items, const struct resolution resolutions[RESOLUTION_IDS],
		  const struct buf *changes)
{
	size_t total = BUF_COUNT(changes, struct totals_change), count = 0;
	struct figures *news = total ? malloc(total * sizeof *news) : NULL;
	struct row_change *rows = total ? malloc(total * sizeof *rows) : NULL;
	struct db *db = items->db;
	const struct process_item *last = NULL;
	bool is_folded = false;

	if (total && !(news && rows))
		db_out_of_memory(db);
	for (size_t i = 0; news && rows && i < total && !db->error; i++) {
		const struct totals_change *change = &BUF_ITEMS(changes, struct totals_change)[i];
		struct figures stored, *more = &news[count];
		struct row_change *row = &rows[count];

		if (change->memory != db->memory)
			continue;
		if (!last || change->process != last)
			is_folded = has_no_base(db, last = change->process);
		if (is_folded)
			continue;
		read_stored(db, change, &stored);
		more->allocated = tally_take_new(&stored.allocated, &change->allocated);
		more->freed = mib_take_new(&stored.freed, &change->freed);
		if (!more->allocated.count && mib_is_empty(&more->freed))
			continue;
		write_stored(db, change, &stored);
		*row = (struct row_change){
			items_series_row(items, change->process->series), change->start_ms,
			items_context_row(items, change->process->series, change->stack),
			&more->allocated, &more->freed};
		if (db->outbox)
			outbox_note_window(db, row->owner, row->time_ms, row->context, row->tally,
					   row->mib);
		count++;
	}
	if (count)
		windows_add(db, resolutions, rows, count);
	free(news);
	free(rows);
}

void totals_forget(struct db *db, int64_t process)
{
	db_run(db, "DELETE FROM totals WHERE process = ?", "i", process);
}

bool totals_exist(struct db *db, const struct process_item *process)
{
	return db_integer(db,
			  db_query(db,
				   "SELECT 1 FROM processes JOIN totals ON process = id"
				   " WHERE token = ? LIMIT 1",
				   "b", process_token(&process->info)),
			  0);
}
