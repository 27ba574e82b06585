#include "daemon/store/read/unsent_rows.h"

#include <stdlib.h>

#include "daemon/store/db/columns.h"

#define ROUND_KEYS 100000

#define TALLY_TYPES "iiirr"
#define STATS_TYPE(name) "i"
#define IN_WINDOW " WHERE resolution = ?1 AND series = ?2 AND start_ms = ?3 AND context = ?4"
#define OR_ZERO                                                                     \
	"coalesce(live_objects, 0), coalesce(live_bytes, 0), coalesce(samples, 0)," \
	" count_variance, bytes_variance"

/* The parameters are those of a row_key: ?1 resolution, ?2 owner, ?3 start, ?4 key. */
static const struct {
	const char *types, *sql;
} sources[TABLE_COUNT] = {
	[TABLE_LOCATIONS] =
		{"Liititiitt",
		 "SELECT l.id, quality, address, build_id, uid, name, code_address, system,"
		 " (SELECT function FROM frames WHERE location = l.id AND depth = 0),"
		 " (SELECT json_group_array(json_array(function, linkage_name, file, line, \"column\","
		 " declaration_line)) FROM (SELECT * FROM frames WHERE location = l.id ORDER BY depth))"
		 " FROM locations l JOIN modules m ON m.id = module WHERE l.id = ?4"},
	[TABLE_CONTEXTS] = {"CtiK", "SELECT id, hash, cut, stack FROM contexts WHERE id = ?4"},
	[TABLE_SERIES] =
		{"Sttittsiiiii",
		 "SELECT id, service, host, uid, build_id, labels,"
		 " (SELECT json_group_array(key || '=' || value) FROM json_each(labels)),"
		 " sample_bytes, fields, histograms, imported, kind FROM series WHERE id = ?4"},
	[TABLE_PROCESSES] =
		{"PStttiiiiiii" STATS_FIELDS(STATS_TYPE) "n",
		 "SELECT id, series, lower(hex(substr(token, 1, 8))) || iif(gaps, '+' || gaps, ''),"
		 " program, state, pid, started_ms,"
		 " reported_ms, ended_ms, exit_status, dropped, process IS NOT NULL, " STATS_COLUMNS
		 " FROM processes LEFT JOIN allocator_stats ON process = id WHERE id = ?4"},
	[TABLE_WINDOWS] = {"iSiC" TALLY_TYPES "m", "SELECT ?1, ?2, ?3, ?4, " ALLOCATED_COLUMNS
						   ", " MIB_COLUMNS " FROM windows" IN_WINDOW},
	[TABLE_SANITIZER_STATS] =
		{"iSiCii", "SELECT ?1, ?2, ?3, ?4, kind, count FROM sanitizer_stats" IN_WINDOW},
	/* What is held no longer has no row here, and needs one of zeros there. */
	[TABLE_LIVE] = {"PSC" TALLY_TYPES "m",
			"SELECT ?2, series, ?4, " OR_ZERO
			", l.* FROM (SELECT series FROM processes WHERE id = ?2)"
			" LEFT JOIN live ON process = ?2 AND context = ?4"
			" LEFT JOIN (SELECT " MIB_COLUMNS
			" FROM live WHERE process = ?2 AND context = ?4) l"},
	[TABLE_LEVELS] =
		{"PSiiCi" TALLY_TYPES,
		 "SELECT ?2, series, ?1, ?3, ?4, changed_ms, " LIVE_COLUMNS
		 " FROM levels JOIN processes ON id = process"
		 " WHERE process = ?2 AND resolution = ?1 AND start_ms = ?3 AND context = ?4"},
	[TABLE_SUMMED_LIVE] =
		{"iSiC" TALLY_TYPES,
		 "SELECT ?1, ?2, ?3, ?4, " OR_ZERO " FROM (SELECT 1) LEFT JOIN summed_live"
		 " ON resolution = ?1 AND series = ?2 AND start_ms = ?3 AND context = ?4"},
	[TABLE_HOSTS] =
		{"ittiiiiiiiiiii",
		 "SELECT id, name, release, origin, contact_ms, behind_ms, dropped_records, silent, gaps,"
		 " missing_batches, gaps_since_ms, gaps_until_ms, cloned, collector_restored FROM hosts"
		 " WHERE id = ?4"},
	[TABLE_RESOLUTIONS] =
		{"iii", "SELECT id, span_ms, cluster_since_ms FROM resolutions WHERE id = ?4"},
};

sqlite3_stmt *unsent_select_row(struct db *db, const struct row_key *key, const char **types)
{
	*types = sources[key->table].types;
	return db_query(db, sources[key->table].sql, "iiii", key->resolution, key->owner,
			key->start_ms, key->key);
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
		struct row_key key = {db_optional(entry, 1), db_optional(entry, 2),
				      db_optional(entry, 3), db_optional(entry, 4), 0};
		size_t count = columns_list(db_allocated(db, (void *)db_text(entry, 5)), keys,
					    UNSENT_ENTRY_KEYS);

		for (size_t i = 0; i < count && key.table >= 0 && key.table < TABLE_COUNT; i++) {
			key.key = keys[i];
			buf_put(&round->keys, &key, sizeof key);
		}
		round->last_entry = db_optional(entry, 0);
	}
	for (int64_t id = 0; id <= RESOLUTION_BY_HOST; id++)
		buf_put(&round->keys, &(struct row_key){TABLE_RESOLUTIONS, UNKNOWN, 0, 0, id},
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
