#include "daemon/store/read/unsent_rows.h"

#include <stdlib.h>

#include "daemon/store/db/columns.h"
#include "daemon/store/db/packs.h"
#include "daemon/store/read/stored.h"

#define ROUND_KEYS 100000

#define WINDOW_KEY "SELECT ?1 + ?5, ?2 AS series, ?3, ?4 AS context, "
#define IN_WINDOW " resolution = ?1 AND series = ?2 AND start_ms = ?3 AND context = ?4"
#define OR_ZERO(member, type, allocated, live) , coalesce(live, CAST(0 AS type))
#define LIVE_OR_ZERO FIELD_TEXT_OF(TALLY_FIELDS(OR_ZERO))

/* The parameters are those of a row_key: ?1 resolution, ?2 owner, ?3 start, ?4 key. ?5 is what a
 * twin adds to the resolution, and ?6 a row out of a pack. */
static const char *const sources[TABLE_COUNT] = {
	[TABLE_LOCATIONS] =
		"SELECT l.id AS location, quality, address, build_id, uid, name, code_address, system,"
		" coalesce((SELECT function FROM frames WHERE location = l.id AND depth = 0), ''),"
		" (SELECT iif(function_start, json_insert(iif(list = '[]', '[[]]', list), '$[0][#]',"
		"   json_object('function_start', function_start)), list)"
		"  FROM (SELECT json_group_array(json_array(" FRAME_COLUMNS ")) AS list"
		"   FROM (SELECT * FROM frames WHERE location = l.id ORDER BY depth)))"
		" FROM locations l JOIN modules m ON m.id = module WHERE l.id = ?4",
	[TABLE_CONTEXTS] = "SELECT id AS context, hash, cut, stack FROM contexts WHERE id = ?4",
	[TABLE_SERIES] =
		"SELECT id AS series, service, host, uid, build_id, labels,"
		" (SELECT json_group_array(key || '=' || value) FROM json_each(labels)) AS label_pairs,"
		" sample_bytes, fields, histograms, imported, kind FROM series WHERE id = ?4",
	[TABLE_PROCESSES] =
		"SELECT id AS process, series, lower(hex(substr(token, 1, 8))) || iif(gaps, '+' || gaps, ''),"
		" program, state, pid, started_ms, reported_ms, ended_ms, exit_status, dropped,"
		" s.process IS NOT NULL, " STATS_COLUMNS
		" FROM processes LEFT JOIN allocator_stats s ON s.process = id WHERE id = ?4",
	[TABLE_WINDOWS] = WINDOW_KEY ALLOCATED_COLUMNS ", " MIB_COLUMNS " FROM row_array(?6)",
	[TABLE_SANITIZER_STATS] = WINDOW_KEY "kind, count FROM sanitizer_stats WHERE" IN_WINDOW,
	/* A context that holds nothing has no row here, but needs a row of zeros in the cluster. */
	[TABLE_LIVE] = "SELECT ?2 AS process, series, ?4 AS context, " LIVE_OR_ZERO ", " MIB_COLUMNS
		       " FROM (SELECT series FROM processes WHERE id = ?2)"
		       " LEFT JOIN live ON live.process = ?2 AND live.context = ?4",
	[TABLE_LEVELS] =
		"SELECT ?2 AS process, series, ?1 + ?5, ?3, context, r.reported_ms, " ALLOCATED_COLUMNS
		" FROM processes, row_array(?6) r WHERE id = ?2",
	[TABLE_SUMMED_LIVE] =
		WINDOW_KEY LIVE_OR_ZERO " FROM (SELECT 1) LEFT JOIN summed_live ON" IN_WINDOW,
	[TABLE_PEAKS] =
		"SELECT process, series, ?1, ?3, context, time_ms, bytes, variance"
		" FROM peaks JOIN processes ON id = process"
		" WHERE process = ?2 AND resolution = ?1 AND start_ms = ?3 AND context = ?4",
	[TABLE_UNFREED] = WINDOW_KEY LIVE_COLUMNS " FROM unfreed WHERE" IN_WINDOW,
	[TABLE_RESIDENCY] =
		"SELECT process, series, resolution, start_ms, changed_ms, " RESIDENCY_COLUMNS
		" FROM residency JOIN processes ON id = process"
		" WHERE process = ?2 AND resolution = ?1 AND start_ms = ?3",
	[TABLE_HOSTS] =
		"SELECT id, name, release, " HOST_NUMBER_COLUMNS " FROM hosts WHERE id = ?4",
	[TABLE_RESOLUTIONS] = "SELECT id, span_ms, cluster_since_ms FROM resolutions WHERE id = ?4",
};

int unsent_open(struct db *db, const char *path, struct problem *problem)
{
	int rc = db_open(db, path, false, problem);

	if (rc == 0)
		row_array_register(db);
	return rc;
}

sqlite3_stmt *unsent_select_row(struct db *db, const struct row_key *key, struct row_array *found)
{
	sqlite3_stmt *row;

	db->memory = (enum memory_kind)key->memory;
	row = db_query(db, sources[key->table], "iiiii", key->resolution, key->owner, key->start_ms,
		       key->key, key->memory * CLUSTER_TWIN_STEP);
	if (key->table == TABLE_WINDOWS || key->table == TABLE_LEVELS) {
		struct pack_window window = {key->table == TABLE_WINDOWS ? PACKS_OF_WINDOWS
									 : PACKS_OF_LEVELS,
					     key->owner, key->resolution, key->start_ms};

		found->rows = packs_find(db, &window, key->key);
		found->count = found->rows != NULL;
		row_array_bind(row, found);
	}
	db->memory = MEMORY_HEAP;
	return row;
}

sqlite3_stmt *unsent_select_identity(struct db *db, enum row_table table, int64_t row)
{
	static const char *const identities[] = {
		[TABLE_LOCATIONS] =
			"SELECT json_array(build_id, uid, address), 0"
			" FROM locations l JOIN modules m ON m.id = module WHERE l.id = ?",
		[TABLE_CONTEXTS] = "SELECT hash, uid FROM contexts WHERE id = ?",
		[TABLE_SERIES] =
			"SELECT printf('%d:%s%d:%s %s %d %d %d %d %d %s', length(service), service,"
			" length(host), host, build_id, uid, sample_bytes, fields, histograms, kind, labels),"
			" imported FROM series WHERE id = ?",
		[TABLE_PROCESSES] = "SELECT hex(token), 0 FROM processes WHERE id = ?",
	};

	return db_query(db, identities[table], "i", row);
}

static int by_key(const void *left, const void *right)
{
	const int64_t *a = left, *b = right;

	for (size_t i = 0; i < sizeof(struct row_key) / sizeof *a; i++)
		if (a[i] != b[i])
			return ORDER(a[i], b[i]);
	return 0;
}

static void sort_without_repeats(struct buf *list)
{
	struct row_key *keys = BUF_ITEMS(list, struct row_key);
	size_t count = BUF_COUNT(list, struct row_key), kept = 0;

	qsort(keys, count, sizeof *keys, by_key);
	for (size_t i = 0; i < count; i++)
		if (!kept || by_key(&keys[kept - 1], &keys[i]) != 0)
			keys[kept++] = keys[i];
	list->size = kept * sizeof *keys;
}

static void list_keys(struct db *db, struct unsent_round *round)
{
	sqlite3_stmt *entry = db_query(
		db, "SELECT id, kind, resolution, owner, start_ms, keys FROM unsent ORDER BY id",
		"");
	int64_t keys[UNSENT_ENTRY_KEYS];

	while (BUF_COUNT(&round->keys, struct row_key) < ROUND_KEYS && db_step(db, entry)) {
		struct row_key key = {db_optional(entry, 1) % UNSENT_TWIN_STEP,
				      db_optional(entry, 2),
				      db_optional(entry, 3),
				      db_optional(entry, 4),
				      0,
				      db_optional(entry, 1) / UNSENT_TWIN_STEP};
		size_t count = columns_list(db_allocated(db, (void *)db_text(entry, 5)), keys,
					    UNSENT_ENTRY_KEYS);

		for (size_t i = 0; i < count && key.table >= 0 && key.table < TABLE_COUNT &&
				   key.memory < MEMORY_KIND_COUNT;
		     i++) {
			key.key = keys[i];
			buf_put(&round->keys, &key, sizeof key);
		}
		round->last_entry = db_optional(entry, 0);
	}
	for (int64_t id = 0; id <= RESOLUTION_BY_HOST; id++)
		buf_put(&round->keys,
			&(struct row_key){TABLE_RESOLUTIONS, UNKNOWN, 0, 0, id, MEMORY_HEAP},
			sizeof(struct row_key));
	if (round->keys.failed)
		db_out_of_memory(db);
	else
		sort_without_repeats(&round->keys);
}

bool unsent_read_round(struct db *db, struct unsent_round *round)
{
	sqlite3_stmt *row;

	*round = (struct unsent_round){0};
	db_begin(db);
	row = db_query(db, "SELECT id, version, (SELECT max(id) FROM unsent) FROM collector", "");
	while (db_step(db, row)) {
		round->collector = db_optional(row, 0);
		round->version = db_optional(row, 1);
		round->newest_entry = db_optional(row, 2);
	}
	row = db_query(db,
		       "SELECT cluster_keep_ms, cluster_keep_changed_ms, cluster_latest_day"
		       " FROM resolutions ORDER BY id",
		       "");
	for (size_t i = 0; i < RESOLUTION_IDS && db_step(db, row); i++)
		round->keeps[i] = (struct cluster_keep){db_optional(row, 0), db_optional(row, 1),
							db_optional(row, 2)};
	sqlite3_reset(row);
	list_keys(db, round);
	return db_end(db);
}
