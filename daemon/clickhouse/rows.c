#include "daemon/clickhouse/rows.h"

#include <jansson.h>
#include <stdlib.h>

#include "daemon/clickhouse/ids.h"
#include "daemon/store/db/columns.h"
#include "daemon/store/db/resolutions.h"

#define MAX_DEFINED 2000000
/* The last day that every release's Date holds. */
#define LAST_DAY 49000
#define EXPIRY_SLACK_MS (2 * DAY_MS)

#define TALLY_TYPES "iiirr"
#define STATS_TYPE(name) "i"
#define IN_WINDOW " WHERE resolution = ?1 AND series = ?2 AND start_ms = ?3 AND context = ?4"
#define OR_ZERO                                                                     \
	"coalesce(live_objects, 0), coalesce(live_bytes, 0), coalesce(samples, 0)," \
	" count_variance, bytes_variance"

/*
 * Each selects the columns of sql/clickhouse.sql by a row_key. A letter for each column: i integer,
 * r real, t text; n and s a JSON array of numbers or of strings; m all of a MIB; the row of a S
 * series, C context, L location or P process, which becomes its id; and K an array of locations.
 */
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

const char *const cluster_table_names[TABLE_COUNT] = {
	"locations", "contexts", "series",	"processes", "windows",	   "sanitizer_stats",
	"live",	     "levels",	 "summed_live", "hosts",     "resolutions"};

struct known_id {
	struct local_row {
		int64_t table, row;
	} key;
	int64_t id; /* 0 if the row has gone */
};

struct defined_id {
	int64_t key;
};

struct cluster_rows cluster_rows_new(const struct config *config, struct db *db)
{
	return (struct cluster_rows){config, db, TABLE_OF(struct defined_id),
				     .ids = TABLE_OF(struct known_id)};
}

static int64_t work_out_id(const struct cluster_rows *rows, struct local_row local)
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
	sqlite3_stmt *row = db_query(rows->db, identities[local.table], "i", local.row);
	const char *text;
	int64_t id = 0;

	while (db_step(rows->db, row) && (text = db_allocated(rows->db, (void *)db_text(row, 0))))
		id = local.table == TABLE_CONTEXTS
			     ? cluster_context(strtoull(text, NULL, 16), db_optional(row, 1))
			     : cluster_id(text, strlen(text),
					  local.table == TABLE_PROCESSES ? (uint64_t)rows->collector
									 : 0,
					  db_optional(row, 1));
	return id;
}

static int64_t id_of(struct cluster_rows *rows, enum row_table table, int64_t row)
{
	struct local_row local = {table, row};
	bool added = false;
	struct known_id *known = db_allocated(rows->db, table_insert(&rows->ids, &local, &added));

	if (!known || !added)
		return known ? known->id : 0;
	known->id = work_out_id(rows, local);
	added = false;
	if (known->id && table != TABLE_PROCESSES)
		db_allocated(rows->db, table_insert(&rows->defined, &known->id, &added));
	if (added && !buf_push(&rows->wanted, &local, sizeof local))
		db_out_of_memory(rows->db);
	return known->id;
}

static void put_integer(struct buf *out, int64_t value)
{
	buf_put(out, &value, sizeof value);
}

static void put_list(struct buf *out, const int64_t *values, size_t count)
{
	buf_put_varint(out, count);
	buf_put(out, values, count * sizeof *values);
}

static void put_numbers(struct cluster_rows *rows, struct buf *out, const char *text,
			bool are_locations)
{
	int64_t values[MIB_MAX_BUCKETS];
	size_t count = columns_list(text, values, COUNT_OF(values));

	for (size_t i = 0; are_locations && i < count; i++)
		values[i] = id_of(rows, TABLE_LOCATIONS, values[i]);
	put_list(out, values, count);
}

static void put_strings(struct db *db, struct buf *out, const char *text)
{
	json_t *array = db_allocated(db, text ? json_loads(text, 0, NULL) : NULL), *each;
	size_t index;

	buf_put_varint(out, json_array_size(array));
	json_array_foreach (array, index, each)
		buf_put_sized(out, json_string_value(each), json_string_length(each));
	json_decref(array);
}

/* Queries merge only MIBs that lack the same fields, so that what is unknown spoils nothing else.
 */
static void put_mib(struct db *db, struct buf *out, sqlite3_stmt *row, int first)
{
	int64_t unknown_fields = 0;
	struct mib mib;

	columns_mib(db, row, first, &mib);
	for (size_t i = 0; i < MIB_FIELD_COUNT; i++)
		unknown_fields |= (int64_t)(mib.field[i] == UNKNOWN) << i;
	buf_put(out, mib.field, sizeof mib.field);
	put_list(out, mib.histogram, mib.buckets);
	put_integer(out, mib.reported_ms);
	put_integer(out, mib_is_empty(&mib) ? -1 : unknown_fields);
	mib_clear(&mib);
}

/* False if it refers to a row that has gone. */
static bool put_column(struct cluster_rows *rows, struct buf *out, char type, sqlite3_stmt *row,
		       int column)
{
	static const char references[] = {[TABLE_LOCATIONS] = 'L',
					  [TABLE_CONTEXTS] = 'C',
					  [TABLE_SERIES] = 'S',
					  [TABLE_PROCESSES] = 'P',
					  '\0'};
	const char *reference = strchr(references, type), *text;
	int64_t id;

	if (reference) {
		put_integer(out, id = id_of(rows, (enum row_table)(reference - references),
					    db_optional(row, column)));
		return id;
	}
	if (type == 'i')
		put_integer(out, db_optional(row, column));
	else if (type == 'r')
		buf_put(out, &(double){sqlite3_column_double(row, column)}, sizeof(double));
	else if (type == 'm')
		put_mib(rows->db, out, row, column);
	else if (!(text = db_text(row, column)) && sqlite3_column_type(row, column) != SQLITE_NULL)
		db_out_of_memory(rows->db);
	else if (type == 't')
		buf_put_sized(out, text, text ? strlen(text) : 0);
	else if (type == 's')
		put_strings(rows->db, out, text);
	else
		put_numbers(rows, out, text, type == 'K');
	return true;
}

/* In days. Those that are far off are rounded up, since each makes a partition. */
static uint64_t expiry_of(const struct cluster_rows *rows, const struct row_key *key)
{
	const struct config *config = rows->config;
	const int64_t kept[] = {config->keep_minutes_ms, config->keep_hours_ms,
				config->keep_days_ms, config->keep_hosts_ms};
	bool has_window = key->resolution >= 0 && key->resolution <= RESOLUTION_BY_HOST;
	int64_t keep_ms = MIN(has_window ? kept[key->resolution] : INT64_MAX, config->keep_days_ms);
	int64_t step_days = keep_ms / (32 * DAY_MS) + 1;
	/* A level holds until it changes, however old its window is. */
	int64_t from_ms =
		has_window && key->table != TABLE_LEVELS ? key->start_ms : rows->now_ms + DAY_MS;

	return (uint64_t)MIN(roundup((from_ms + keep_ms + EXPIRY_SLACK_MS) / DAY_MS, step_days),
			     LAST_DAY);
}

static void add_rows(struct cluster_rows *rows, struct row_key key)
{
	struct buf *out = &rows->tables[key.table];
	sqlite3_stmt *row = db_query(rows->db, sources[key.table].sql, "iiii", key.resolution,
				     key.owner, key.start_ms, key.key);

	while (db_step(rows->db, row)) {
		size_t start = out->size;
		bool is_whole = true;

		put_integer(out, rows->collector);
		put_integer(out, rows->version);
		buf_put_fixed(out, expiry_of(rows, &key), sizeof(uint16_t));
		for (int i = 0; sources[key.table].types[i]; i++)
			is_whole &= put_column(rows, out, sources[key.table].types[i], row, i);
		if (!is_whole)
			out->size = start;
		rows->count += is_whole;
	}
}

void cluster_rows_add(struct cluster_rows *rows, struct row_key key)
{
	add_rows(rows, key);
	while (rows->wanted.size) {
		struct local_row wanted =
			BUF_ITEMS(&rows->wanted,
				  struct local_row)[BUF_COUNT(&rows->wanted, struct local_row) - 1];

		rows->wanted.size -= sizeof wanted;
		if (wanted.table != key.table || wanted.row != key.key)
			add_rows(rows, (struct row_key){wanted.table, UNKNOWN, 0, 0, wanted.row});
	}
}

void cluster_rows_clear(struct cluster_rows *rows, bool forget_definitions)
{
	for (size_t i = 0; i < TABLE_COUNT; i++)
		buf_free(&rows->tables[i]);
	rows->count = 0;
	table_free(&rows->ids);
	buf_free(&rows->wanted);
	if (forget_definitions || rows->defined.count > MAX_DEFINED)
		table_free(&rows->defined);
}
