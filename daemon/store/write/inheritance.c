#include "daemon/store/write/inheritance.h"

#include "daemon/store/db/columns.h"
#include "daemon/store/write/live.h"

/* The blocks of one ancestor in one context, whose heir must be chosen again. */
struct estate {
	struct estate_key {
		uint8_t origin[WIRE_PROCESS_ID_SIZE];
		int64_t context;
	} key;
	int64_t time_ms;
};

/* A process's context whose live rows must be written again. */
struct share {
	struct share_key {
		int64_t process, context;
	} key;
	int64_t time_ms;
};

struct settling {
	struct db *db;
	struct table estates, shares;
};

static void note_estate(struct settling *settling, const void *origin, int64_t context,
			int64_t time_ms)
{
	struct estate_key key = {.context = context};
	struct estate *estate;

	memcpy(key.origin, origin, sizeof key.origin);
	if ((estate = db_allocated(settling->db, table_insert(&settling->estates, &key, NULL))))
		estate->time_ms = MAX(estate->time_ms, time_ms);
}

static void note_share(struct settling *settling, int64_t process, int64_t context, int64_t time_ms)
{
	struct share *share = db_allocated(
		settling->db,
		table_insert(&settling->shares, &(struct share_key){process, context}, NULL));

	if (share)
		share->time_ms = MAX(share->time_ms, time_ms);
}

static void write_change(struct settling *settling, const struct inherited_change *change,
			 int64_t context)
{
#define FROM_EXCLUDED(member, type, allocated, live) , live = excluded.live
	int64_t process = change->process->item.row;
	sqlite3_stmt *statement = db_query(
		settling->db,
		"INSERT INTO inheritance (process, context, stack, origin, is_heir, " LIVE_COLUMNS
		")"
		" VALUES (?, ?, ?, ?, 0, " TALLY_MARKS ") ON CONFLICT DO UPDATE"
		" SET is_heir = coalesce(is_heir, 0), " FIELD_TEXT_OF(TALLY_FIELDS(
			FROM_EXCLUDED)) " WHERE is_heir IS NULL OR live_objects != excluded.live_objects"
					" OR live_bytes != excluded.live_bytes RETURNING 1",
		"iiib", process, context, (int64_t)change->stack_id,
		(struct slice){change->origin, sizeof change->origin});

	columns_bind_tally(statement, 5, &change->live);
	if (!db_integer(settling->db, statement, 0))
		return;
	note_estate(settling, change->origin, context, change->time_ms);
	note_share(settling, process, context, change->time_ms);
}

/* A process that was taken to have ended may run again, as after an exec that failed. */
static void note_process(struct settling *settling, const struct process_change *change)
{
	const struct process *info = &change->info;
	int64_t process = change->key->item.row;
	struct db *db = settling->db;
	sqlite3_stmt *row;

	row = db_query(db, "SELECT context FROM inheritance WHERE origin = ? AND is_heir = ?", "bi",
		       process_token(info), (int64_t)(info->ended_ms == UNKNOWN));
	while (db_step(db, row))
		note_estate(settling, info->token, db_optional(row, 0),
			    MAX(info->ended_ms, info->reported_ms));
	if (info->ended_ms == UNKNOWN)
		return;
	row = db_query(db, "SELECT origin, context FROM inheritance WHERE process = ? AND is_heir",
		       "i", process);
	while (db_step(db, row) && db_allocated(db, (void *)sqlite3_column_blob(row, 0))) {
		note_estate(settling, sqlite3_column_blob(row, 0), db_optional(row, 1),
			    info->ended_ms);
		note_share(settling, process, db_optional(row, 1), info->ended_ms);
	}
	db_run(db, "UPDATE inheritance SET is_heir = NULL WHERE process = ?", "i", process);
}

/* Of equal holders the oldest is chosen, such as a server's master. */
static int64_t find_heir(struct db *db, struct slice origin, int64_t context)
{
	if (db_integer(db,
		       db_query(db, "SELECT ended_ms IS NULL FROM processes WHERE token = ?", "b",
				origin),
		       0))
		return 0;
	return db_integer(
		db,
		db_query(db,
			 "SELECT process FROM inheritance CROSS JOIN processes ON id = process"
			 " WHERE origin = ? AND is_heir IN (0, 1) AND context = ? GROUP BY process"
			 " ORDER BY total(live_bytes) DESC, started_ms, pid, id",
			 "bi", origin, context),
		0);
}

static void choose_heir(struct settling *settling, const struct estate *estate)
{
	struct slice origin = {estate->key.origin, sizeof estate->key.origin};
	struct db *db = settling->db;
	int64_t context = estate->key.context, heir = find_heir(db, origin, context);
	sqlite3_stmt *row = db_query(
		db,
		"UPDATE inheritance SET is_heir = NOT is_heir WHERE origin = ?1 AND context = ?2"
		" AND is_heir IN (1, ?3 = 0) AND is_heir != (process = ?3) RETURNING process",
		"bii", origin, context, heir);

	while (db_step(db, row))
		note_share(settling, db_optional(row, 0), context, estate->time_ms);
}

static void write_share(struct db *db, const struct share *share)
{
	struct tally counted = {0}, elsewhere = {0};
	int64_t time_ms = share->time_ms;
	sqlite3_stmt *row = db_query(db,
				     "SELECT is_heir, reported_ms, " LIVE_COLUMNS
				     " FROM inheritance CROSS JOIN processes ON id = process"
				     " WHERE process = ? AND context = ?",
				     "ii", share->key.process, share->key.context);

	while (db_step(db, row)) {
		struct tally level = columns_tally(row, 2);

		tally_add(db_optional(row, 0) == 1 ? &counted : &elsewhere, &level);
		time_ms = MAX(time_ms, db_optional(row, 1));
	}
	live_set_inherited(db, share->key.process, share->key.context, time_ms, &counted,
			   &elsewhere);
}

void inheritance_write(struct item_writer *items, const struct changes *changes)
{
	const struct inherited_change *all =
		BUF_ITEMS(&changes->inherited, struct inherited_change);
	struct settling settling = {items->db, TABLE_OF(struct estate), TABLE_OF(struct share)};
	struct db *db = items->db;

	for (size_t i = 0; i < BUF_COUNT(&changes->inherited, struct inherited_change); i++)
		write_change(&settling, &all[i],
			     items_context_row(items, all[i].process->series, all[i].stack));
	if (db_integer(db, db_query(db, "SELECT 1 FROM inheritance", ""), 0))
		TABLE_FOREACH (struct process_change, change, &changes->processes)
			if (change->reported)
				note_process(&settling, change);
	TABLE_FOREACH (struct estate, estate, &settling.estates)
		choose_heir(&settling, estate);
	TABLE_FOREACH (struct share, share, &settling.shares)
		write_share(db, share);
	table_free(&settling.estates);
	table_free(&settling.shares);
}
