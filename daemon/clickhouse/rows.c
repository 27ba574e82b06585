#include "daemon/clickhouse/rows.h"

#include <jansson.h>
#include <stdlib.h>

#include "daemon/clickhouse/expiry.h"
#include "daemon/clickhouse/ids.h"
#include "daemon/store/db/columns.h"
#include "daemon/store/read/unsent_rows.h"

#define MAX_DEFINED 2000000

const char *const cluster_table_names[TABLE_COUNT] = {
	"locations",	   "contexts", "series",  "processes",	 "windows",
	"sanitizer_stats", "live",     "levels",  "summed_live", "hosts",
	"resolutions",	   "peaks",    "unfreed", "residency"};

/* How an SQLite column is converted. The first four hold row ids, and become the cluster's ids. */
enum conversion {
	AS_LOCATION = TABLE_LOCATIONS,
	AS_CONTEXT = TABLE_CONTEXTS,
	AS_SERIES = TABLE_SERIES,
	AS_PROCESS = TABLE_PROCESSES,
	AS_LOCATIONS, /* this and the next two are JSON arrays */
	AS_NUMBERS,
	AS_STRINGS,
	AS_MIB,
	AS_VALUE,
};

struct known_id {
	struct local_row {
		int64_t table, row;
	} key;
	int64_t id; /* 0 if the row has gone */
};

struct defined_id {
	int64_t key;
};

struct cluster_rows cluster_rows_new(struct db *db)
{
	return (struct cluster_rows){db, TABLE_OF(struct defined_id),
				     .ids = TABLE_OF(struct known_id)};
}

static int64_t work_out_id(const struct cluster_rows *rows, struct local_row local)
{
	sqlite3_stmt *row =
		unsent_select_identity(rows->db, (enum row_table)local.table, local.row);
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

/*
 * Queries group by `unknown_fields`, so that an unknown field (-1) is never summed with known
 * values.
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

static enum conversion conversion_of(const char *column)
{
	static const char *const columns[AS_VALUE] = {
		[AS_LOCATION] = "location",   [AS_CONTEXT] = "context", [AS_SERIES] = "series",
		[AS_PROCESS] = "process",     [AS_LOCATIONS] = "stack", [AS_NUMBERS] = "by_class",
		[AS_STRINGS] = "label_pairs", [AS_MIB] = "AllocCount"};
	enum conversion conversion = 0;

	while (conversion < AS_VALUE && strcmp(column, columns[conversion]) != 0)
		conversion++;
	return conversion;
}

/* Returns the conversion of each column up to a MIB, which takes all the rest. */
static const struct buf *plan_for(struct cluster_rows *rows, int64_t table, sqlite3_stmt *row)
{
	struct buf *plan = &rows->plans[table];

	if (plan->size)
		return plan;
	for (int i = 0; i < sqlite3_column_count(row) && (!i || plan->data[i - 1] != AS_MIB); i++) {
		const char *name = sqlite3_column_name(row, i);

		if (!name || !buf_push(plan, &(uint8_t){(uint8_t)conversion_of(name)}, 1)) {
			db_out_of_memory(rows->db);
			buf_free(plan);
			break;
		}
	}
	return plan;
}

/* False if the column refers to a row that is no longer stored. */
static bool put_column(struct cluster_rows *rows, struct buf *out, enum conversion conversion,
		       sqlite3_stmt *row, int column, enum memory_kind memory)
{
	int type = sqlite3_column_type(row, column);
	const char *text =
		type == SQLITE_TEXT ? db_allocated(rows->db, (void *)db_text(row, column)) : NULL;
	int64_t id;

	if (conversion <= AS_PROCESS) {
		id = id_of(rows, (enum row_table)conversion, db_optional(row, column));
		put_integer(out, conversion == AS_PROCESS ? cluster_holder(id, memory) : id);
		/* In `peaks` and `unfreed`, context 0 stands for the whole. */
		return id || (conversion == AS_CONTEXT && !db_optional(row, column));
	}
	if (conversion == AS_MIB)
		put_mib(rows->db, out, row, column);
	else if (conversion == AS_STRINGS)
		put_strings(rows->db, out, text);
	else if (conversion != AS_VALUE)
		put_numbers(rows, out, text, conversion == AS_LOCATIONS);
	else if (text)
		buf_put_sized(out, text, strlen(text));
	else if (type == SQLITE_FLOAT)
		buf_put(out, &(double){sqlite3_column_double(row, column)}, sizeof(double));
	else
		put_integer(out, db_optional(row, column));
	return true;
}

static void add_rows(struct cluster_rows *rows, struct row_key key)
{
	struct buf *out = &rows->tables[key.table];
	struct row_array found;
	sqlite3_stmt *row = unsent_select_row(rows->db, &key, &found);

	while (db_step(rows->db, row)) {
		const struct buf *plan = plan_for(rows, key.table, row);
		size_t start = out->size;
		bool is_whole = true;

		put_integer(out, rows->collector);
		put_integer(out, rows->version);
		buf_put_fixed(
			out,
			(uint64_t)expiry_day(rows->keeps, &key, rows->version / VERSIONS_PER_MS),
			sizeof(uint16_t));
		for (size_t i = 0; i < plan->size; i++)
			is_whole &= put_column(rows, out, plan->data[i], row, (int)i,
					       (enum memory_kind)key.memory);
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
			add_rows(rows, (struct row_key){wanted.table, UNKNOWN, 0, 0, wanted.row,
							MEMORY_HEAP});
	}
}

void cluster_rows_clear(struct cluster_rows *rows, bool forget_definitions)
{
	for (size_t i = 0; i < TABLE_COUNT; i++) {
		buf_free(&rows->tables[i]);
		buf_free(&rows->plans[i]);
	}
	rows->count = 0;
	table_free(&rows->ids);
	buf_free(&rows->wanted);
	if (forget_definitions || rows->defined.count > MAX_DEFINED)
		table_free(&rows->defined);
}
