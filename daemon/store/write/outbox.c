#include "daemon/store/write/outbox.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

#include "daemon/core/counters.h"
#include "daemon/core/log.h"
#include "daemon/store/db/columns.h"
#include "daemon/store/db/resolutions.h"
#include "daemon/store/db/twins.h"
#include "proto/base/clock.h"
#include "proto/fleet/delta.h"

#define ENTRY_WEIGHT 4096
/* The disk space that an entry takes beside its content. */
#define ENTRY_OVERHEAD_BYTES 64

/* The index in the delta of a stored series or process. */
struct noted {
	int64_t key;
	size_t index;
};

struct outbox {
	const struct config *config;
	_Atomic int64_t incarnation;
	struct delta delta;
	struct table series, processes;
	enum outbox_snapshot snapshot;
};

static int64_t random_id(void)
{
	int64_t id;

	arc4random_buf(&id, sizeof id);
	return (id & INT64_MAX) | 1;
}

int64_t outbox_incarnation(const struct outbox *outbox)
{
	return outbox->incarnation;
}

struct outbox *outbox_new(const struct config *config)
{
	struct outbox *outbox = malloc(sizeof *outbox);

	if (outbox)
		*outbox = (struct outbox){config,
					  random_id(),
					  delta_new(),
					  TABLE_OF(struct noted),
					  TABLE_OF(struct noted),
					  SNAPSHOT_NONE};
	return outbox;
}

static void forget(struct outbox *outbox)
{
	delta_free(&outbox->delta);
	table_free(&outbox->series);
	table_free(&outbox->processes);
}

void outbox_free(struct outbox *outbox)
{
	if (outbox)
		forget(outbox);
	free(outbox);
}

static void put_context(struct buf *out, struct table *seen, int64_t context)
{
	bool added;

	if (!table_insert(seen, &context, &added))
		out->failed = true;
	else if (added)
		buf_printf(out, "%s%" PRId64, seen->count > 1 ? "," : "", context);
}

static void put_contexts(struct buf *out, const struct delta *delta)
{
	struct table seen = TABLE_OF(struct noted);

	buf_put_byte(out, '[');
	TABLE_FOREACH (struct delta_row, row, &delta->rows)
		put_context(out, &seen, row->key.context);
	TABLE_FOREACH (struct delta_peak, peak, &delta->peaks)
		put_context(out, &seen, peak->key.context);
	buf_put_byte(out, ']');
	table_free(&seen);
}

static void add_entry(struct db *db)
{
	struct outbox *outbox = db->outbox;
	struct buf content = {0}, contexts = {0};
	const char *list;

	/*
	 * Readers skip this empty section. Without it, SQLite would store an empty entry as NULL.
	 */
	buf_put(&content, "\0", 2);
	delta_encode(&content, &outbox->delta);
	put_contexts(&contexts, &outbox->delta);
	list = buf_text(&contexts);
	if (content.failed || contexts.failed)
		db_out_of_memory(db);
	db_run(db,
	       "INSERT INTO outbox (number, epoch, time_ms, records, bytes, digest, snapshot,"
	       " contexts, content) SELECT number + 1, ?, ?, ?, ?, ?, ?, ?, ? FROM origin",
	       "iiiiiitb", outbox_incarnation(outbox), wall_ms(), (int64_t)outbox->delta.rows.count,
	       (int64_t)(content.size + contexts.size + ENTRY_OVERHEAD_BYTES), random_id(),
	       (int64_t)outbox->snapshot, list, (struct slice){content.data, content.size});
	buf_free(&content);
	buf_free(&contexts);
	forget(outbox);
}

/*
 * Stores the entry if it is full. Returns false if the daemon does not forward, or after an error.
 */
static bool has_room(struct db *db)
{
	if (db->outbox && db->outbox->delta.weight >= ENTRY_WEIGHT)
		add_entry(db);
	return db->outbox && !db->error;
}

static struct noted *noted_as(struct db *db, struct table *table, int64_t row, bool *added)
{
	*added = false;
	return db_allocated(db, table_insert(table, &row, added));
}

static size_t series_index(struct db *db, int64_t id)
{
	struct series series = {0};
	bool added;
	struct noted *noted = noted_as(db, &db->outbox->series, id, &added);
	sqlite3_stmt *row =
		added ? db_query(db, "SELECT " SERIES_COLUMNS " FROM series WHERE id = ?", "i", id)
		      : NULL;

	while (row && db_step(db, row) && columns_read(db, row, 0, series_fields, &series))
		noted->index = delta_add_series(&db->outbox->delta, &series);
	return noted ? noted->index : 0;
}

static size_t process_index(struct db *db, int64_t id, bool starts_afresh)
{
	static const char sql[] =
		"SELECT series, process IS NOT NULL, token, " PROCESS_COLUMNS ", " STATS_COLUMNS
		" FROM processes LEFT JOIN allocator_stats ON process = id WHERE id = ?";
	struct delta_process process = {.starts_afresh = starts_afresh};
	bool added;
	struct noted *noted = noted_as(db, &db->outbox->processes, id, &added);
	sqlite3_stmt *row = added ? db_query(db, sql, "i", id) : NULL;

	while (row && db_step(db, row) && columns_process(db, row, 2, &process.info)) {
		process.series = series_index(db, db_optional(row, 0));
		process.has_stats = db_optional(row, 1);
		process.stats = columns_stats(row, 3 + (int)process_fields.count);
		noted->index = delta_add_process(&db->outbox->delta, &process);
	}
	return noted ? noted->index : 0;
}

static void add_row(struct db *db, struct delta_row row, size_t owner, int64_t time_ms)
{
	row.key.owner = (int64_t)owner;
	row.key.memory = db->memory;
	row.key.start_ms = window_start(time_ms, db->outbox->config->window_ms);
	if (!db->error)
		delta_add_row(&db->outbox->delta, &row);
}

void outbox_note_process(struct db *db, int64_t process)
{
	if (has_room(db))
		process_index(db, process, false);
}

void outbox_note_window(struct db *db, int64_t series, int64_t time_ms, int64_t context,
			const struct tally *allocated, const struct mib *freed)
{
	if (has_room(db))
		add_row(db,
			(struct delta_row){
				{DELTA_WINDOW, .context = context}, 0, *allocated, *freed},
			series_index(db, series), time_ms);
}

void outbox_note_checks(struct db *db, int64_t series, int64_t time_ms, int64_t context,
			const struct checks *checks)
{
	if (has_room(db))
		add_row(db,
			(struct delta_row){{DELTA_CHECKS + checks->kind, .context = context},
					   .tally.count = checks->count},
			series_index(db, series), time_ms);
}

void outbox_note_live(struct db *db, int64_t process, int64_t time_ms, int64_t context,
		      const struct tally *live, const struct mib *held)
{
	if (has_room(db))
		add_row(db,
			(struct delta_row){{DELTA_LIVE, .context = context}, time_ms, *live, *held},
			process_index(db, process, false), time_ms);
}

void outbox_note_peak(struct db *db, int64_t process, int64_t context, const struct peak *peak)
{
	struct delta_peak noted = {.key.context = context, .peak = *peak};

	if (!has_room(db))
		return;
	noted.key.process = (int64_t)process_index(db, process, false);
	noted.key.start_ms =
		window_start(peak->time_ms, context ? DAY_MS : db->outbox->config->window_ms);
	if (!db->error)
		delta_add_peak(&db->outbox->delta, &noted);
}

void outbox_note_residency(struct db *db, int64_t process, int64_t time_ms,
			   const struct residency *residency)
{
	if (has_room(db))
		delta_add_residency(&db->outbox->delta, process_index(db, process, false), time_ms,
				    residency);
}

static void note_last_residency(struct db *db, int64_t process)
{
	sqlite3_stmt *row = db_query(db,
				     "SELECT changed_ms, " RESIDENCY_COLUMNS
				     " FROM residency WHERE process = ? AND resolution = ?",
				     "ii", process, (int64_t)RESOLUTION_NOW);

	while (db_step(db, row)) {
		struct residency residency = columns_residency(row, 1);

		outbox_note_residency(db, process, db_optional(row, 0), &residency);
	}
}

void outbox_note_symbols(struct db *db, int64_t location)
{
	if (has_room(db))
		delta_add_location(&db->outbox->delta, location);
}

/* Notes a process's live rows: with a series, as blocks freed in it; with series 0, as live. */
static void note_live_rows(struct db *db, int64_t process, int64_t series, int64_t time_ms)
{
	sqlite3_stmt *row = db_query(
		db, "SELECT context, " LIVE_COLUMNS ", " MIB_COLUMNS " FROM live WHERE process = ?",
		"i", process);

	while (db_step(db, row)) {
		struct tally live = columns_tally(row, 1);
		struct mib held;

		columns_mib(db, row, 1 + TALLY_COLUMN_COUNT, &held);
		if (series)
			outbox_note_window(db, series, time_ms, db_optional(row, 0),
					   &(struct tally){0}, &held);
		else
			outbox_note_live(db, process, time_ms, db_optional(row, 0), &live, &held);
		mib_clear(&held);
	}
}

void outbox_note_goodbye(struct db *db, int64_t process, int64_t series, int64_t time_ms)
{
	if (db->outbox)
		note_live_rows(db, process, series, time_ms);
}

/* Adds all that the processes hold that ran at or after a time, unless a snapshot waits already. */
static void add_snapshot(struct db *db, int64_t since_ms)
{
	sqlite3_stmt *row;

	if (db_integer(db, db_query(db, "SELECT 1 FROM outbox WHERE snapshot = 2", ""), 0))
		return;
	/* Other changes in the same entry would be taken for a part of the snapshot. */
	assert(!db->outbox->delta.weight);
	db->outbox->snapshot = SNAPSHOT_PART;
	row = db_query(db,
		       "SELECT id, reported_ms FROM processes WHERE host_id IS NULL"
		       " AND (ended_ms IS NULL OR ended_ms >= ?)",
		       "i", since_ms);
	while (db_step(db, row) && has_room(db)) {
		process_index(db, db_optional(row, 0), true);
		FOREACH_MEMORY (db, KINDS_ALL)
			note_live_rows(db, db_optional(row, 0), 0, db_optional(row, 1));
		note_last_residency(db, db_optional(row, 0));
	}
	db->outbox->snapshot = SNAPSHOT_END;
	add_entry(db);
	db->outbox->snapshot = SNAPSHOT_NONE;
}

void outbox_drop(struct db *db, int64_t incarnation, int64_t number)
{
	db_run(db,
	       "UPDATE origin SET dropped_records = dropped_records + (SELECT"
	       " coalesce(sum(max(records, 1)), 0) FROM outbox WHERE number <= ?2 AND epoch = ?1)",
	       "ii", incarnation, number);
	db_run(db, "DELETE FROM outbox WHERE number <= ?2 AND epoch = ?1", "ii", incarnation,
	       number);
}

/*
 * A copy of this running daemon, as in a cloned virtual machine, gives the same numbers to other
 * entries. We cannot tell which of our entries it has delivered too, so all that wait are dropped.
 */
void outbox_take_receipt(struct db *db, struct outbox_receipt *receipt)
{
	int64_t digest =
		db_integer(db,
			   db_query(db, "SELECT digest FROM outbox WHERE number = ? AND epoch = ?",
				    "ii", receipt->stored, receipt->incarnation),
			   receipt->digest);
	int64_t newest = db_integer(db, db_query(db, "SELECT number FROM origin", ""), INT64_MAX);

	receipt->found_clone = receipt->incarnation == db->outbox->incarnation &&
			       (digest != receipt->digest || receipt->stored > newest);
	if (receipt->found_clone) {
		outbox_drop(db, receipt->incarnation, INT64_MAX);
		db->outbox->incarnation = random_id();
	}
	db_run(db, "DELETE FROM outbox WHERE number <= ? AND epoch = ?", "ii", receipt->stored,
	       receipt->incarnation);
	if (receipt->resync_ms != UNKNOWN)
		add_snapshot(db, receipt->resync_ms);
}

/* Retention cannot free the outbox, so it gets no more than a part of max-disk. */
static void keep_within_limit(struct db *db, const struct config *config)
{
	int64_t most = MIN(config->max_outbox, config->max_disk / 4);

	while (db_integer(db, db_query(db, "SELECT bytes FROM origin", ""), 0) > most) {
		sqlite3_stmt *oldest =
			db_query(db, "SELECT epoch, number FROM outbox ORDER BY number", "");
		int64_t incarnation, number;

		if (!db_step(db, oldest))
			return;
		incarnation = db_optional(oldest, 0);
		number = db_optional(oldest, 1);
		sqlite3_reset(oldest);
		outbox_drop(db, incarnation, number);
		counters.limit_outbox++;
		log_limited(
			"the outbox has reached max-outbox; the collector will never get its oldest data");
	}
}

void outbox_seal(struct db *db)
{
	struct outbox *outbox = db->outbox;

	if (!outbox)
		return;
	if (outbox->delta.weight || outbox->delta.failed)
		add_entry(db);
	keep_within_limit(db, outbox->config);
}

void outbox_prepare(struct db *db)
{
	if (db->outbox)
		db_run(db,
		       "INSERT INTO origin (id, number, bytes, dropped_records)"
		       " SELECT ?, 0, 0, 0 WHERE NOT EXISTS (SELECT 1 FROM origin)",
		       "i", random_id());
}
