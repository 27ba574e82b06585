/* What a file must be like before the reports read it, since they trust their database. */
#include <jansson.h>
#include <stdio.h>

#include "daemon/store/db/migrate.h"
#include "daemon/store/db/packs.h"
#include "daemon/store/db/profile_file.h"
#include "daemon/store/db/twins.h"
#include "proto/base/text.h"
#include "proto/model/frame.h"
#include "proto/model/process.h"
#include "proto/model/record.h"

/* ANALYZE makes tables of its own, and views and triggers are switched off. */
#define TABLES_AND_INDEXES                                                                        \
	"SELECT name, coalesce(sql, '') FROM sqlite_schema WHERE type NOT IN ('view', 'trigger')" \
	" AND NOT (type = 'table' AND name IN ('sqlite_stat1', 'sqlite_stat4'))"

#define IS_HEX(column) column " NOT GLOB '*[^0-9a-f]*'"
#define IS_BUILD_ID IS_HEX("build_id") " AND length(build_id) <= 128 AND length(build_id) % 2 = 0"
#define BYTES(column) "length(CAST(" column " AS BLOB))"
#define IS_ROW_ID "id BETWEEN 1 AND 1 << 48"

/* NOLINTBEGIN(misc-redundant-expression) */
_Static_assert(WIRE_MAX_BUILD_ID == 64 && STORED_MAX_NAME == 1020 && STORED_MAX_LABELS == 98176 &&
		       4 * WIRE_MAX_PATH == 16380 && FRAME_MAX_TEXT == 65536 &&
		       MAX_INLINE_DEPTH == 64 && CHECK_KIND_COUNT == 8 &&
		       PROFILE_FILE_MAX_ID >> 48 == 1,
	       "the rules below repeat these");
/* NOLINTEND(misc-redundant-expression) */

/* What the rows of some tables must be like, beyond the rules for their columns' names. */
static const struct {
	const char *table, *condition;
} rules[] = {
	{"resolutions", "CASE id WHEN 0 THEN span_ms > 0 AND 3600000 % span_ms = 0"
			" WHEN 2 THEN span_ms = 86400000 ELSE id <= 3 AND span_ms = 3600000 END"},
	{"series", IS_ROW_ID " AND kind <= 2 AND uid <= 0xffffffff AND histograms <= 1"
			     " AND imported <= 1 AND is_labels(labels) AND " IS_BUILD_ID
			     " AND service != '' AND max(" BYTES("service") ", " BYTES(
				     "host") ") <= 1020 AND " BYTES("labels") " <= 98176"},
	{"modules", IS_ROW_ID " AND " IS_BUILD_ID " AND " BYTES("name") " <= 16380"},
	{"locations", IS_ROW_ID " AND quality <= 2"},
	{"frames", "depth < 64 AND " BYTES("function") " <= 65536 AND " BYTES(
			   "linkage_name") " <= 65536 AND " BYTES("file") " <= 65536"},
	{"contexts", IS_ROW_ID " AND length(hash) = 16 AND " IS_HEX("hash") " AND is_list(stack)"},
	{"processes", IS_ROW_ID " AND length(token) = 16 AND " BYTES("program") " <= 16380"},
	{"imports", "length(digest) = 16"},
	{"sanitizer_stats", "kind < 8"},
	{"evictions", "kind <= 5"},
};

static PRINTF_LIKE(2, 3) void refuse(struct db *db, const char *format, ...)
{
	char message[sizeof db->message];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof message, format, arguments);
	va_end(arguments);
	db_fail(db, SQLITE_CORRUPT, message);
}

static void compare_schemas(struct db *db, struct db *model)
{
	sqlite3_stmt *found = db_query(db, TABLES_AND_INDEXES " ORDER BY name", "");
	sqlite3_stmt *wanted = db_query(model, TABLES_AND_INDEXES " ORDER BY name", "");

	while (!db->error && !model->error) {
		const char *name = db_step(db, found) ? db_text(found, 0) : NULL;
		const char *own = db_step(model, wanted) ? db_text(wanted, 0) : NULL;
		int order = name && own ? strcmp(name, own) : !name - !own;

		if (!name && !own)
			return;
		if (order < 0)
			refuse(db, "memprofd has not made %.100s", name);
		else if (order > 0)
			refuse(db, "it lacks %s", own);
		else if (!db_text(found, 1) || !db_text(wanted, 1) ||
			 strcmp(db_text(found, 1), db_text(wanted, 1)) != 0)
			refuse(db, "%s is not as memprofd makes it", own);
	}
}

void profile_check_schema(struct db *db, int64_t version)
{
	struct problem problem;
	struct db model;

	if (db_open(&model, ":memory:", true, &problem) < 0) {
		db_out_of_memory(db);
		return;
	}
	migrate_create_tables(&model, 0, version);
	compare_schemas(db, &model);
	if (model.error)
		db_fail(db, model.error, model.message);
	db_close(&model);
	/* The whole check, because an index could hold other values than its table. */
	migrate_check_for_damage(db, "PRAGMA integrity_check(1)");
}

static struct slice text_of(sqlite3_value *value)
{
	const uint8_t *text = sqlite3_value_text(value);

	return (struct slice){text, (size_t)sqlite3_value_bytes(value)};
}

static void is_text(sqlite3_context *context, int count UNUSED, sqlite3_value **values)
{
	struct slice rest = text_of(values[0]);
	uint32_t character = 1;
	size_t size = 1;

	while (rest.size && (size = rest.data[0] - 1U < 0x7f ? 1 : text_decode(rest, &character)) &&
	       character) {
		rest.data += size;
		rest.size -= size;
	}
	sqlite3_result_int(context, !rest.size);
}

/* A JSON array of counts, as columns_put_list writes it. */
static void is_list(sqlite3_context *context, int count UNUSED, sqlite3_value **values)
{
	struct slice text = text_of(values[0]);

	sqlite3_result_int(context, !text.data || (text.size >= 2 && text.data[0] == '[' &&
						   strspn((const char *)text.data + 1,
							  "0123456789,") == text.size - 2 &&
						   text.data[text.size - 1] == ']'));
}

static void is_labels(sqlite3_context *context, int count UNUSED, sqlite3_value **values)
{
	struct slice text = text_of(values[0]);
	json_t *labels = json_loadb((const char *)text.data, text.size, 0, NULL), *value;
	bool is_valid = json_is_object(labels);
	const char *key;

	json_object_foreach (labels, key, value)
		is_valid &= json_is_string(value);
	json_decref(labels);
	sqlite3_result_int(context, is_valid);
}

static bool is_among(const char *name, const char *const *names)
{
	while (*names && strcmp(*names, name) != 0)
		names++;
	return *names;
}

/* Appends " OR " and what makes a column's value wrong. NULL is never wrong here. */
static void put_column_rule(struct buf *sql, const char *table, const char *name, const char *type)
{
	static const char *const any_bits[] = {"address",  "code_address",   "stack",
					       "digest",   "origin",	     "epoch",
					       "asked_of", "function_start", NULL};
	bool is_change = strstr(table, "summed_live");
	const char *suffix = strrchr(name, '_');

	if (strcmp(name, "histogram") == 0 || strcmp(name, "by_class") == 0)
		buf_printf(sql, " OR (%s IS NOT NULL AND NOT is_list(%s))", name, name);
	else if (strcmp(type, "TEXT") == 0)
		buf_printf(sql, " OR NOT is_text(\"%s\")", name);
	else if (strcmp(type, "REAL") == 0)
		buf_printf(sql, " OR %s NOT BETWEEN %s AND 1e100", name,
			   is_change ? "-1e100" : "0");
	else if (suffix && strcmp(suffix, "_ms") == 0)
		buf_printf(sql, " OR %s NOT BETWEEN 0 AND %lld", name, 2 * (long long)TIME_MAX_MS);
	else if (strcmp(type, "INTEGER") == 0 && !is_change && !is_among(name, any_bits))
		buf_printf(sql, " OR \"%s\" < 0", name);
}

static void check_table(struct db *db, const char *table)
{
	sqlite3_stmt *column =
		db_query(db, "SELECT name, type FROM pragma_table_info(?)", "t", table);
	sqlite3_stmt *wrong = NULL;
	struct buf sql = {0};
	int rc;

	buf_printf(&sql, "SELECT 1 FROM %s WHERE false", table);
	while (db_step(db, column) && db_allocated(db, (void *)db_text(column, 0)) &&
	       db_allocated(db, (void *)db_text(column, 1)))
		put_column_rule(&sql, table, db_text(column, 0), db_text(column, 1));
	for (size_t i = 0; i < COUNT_OF(rules); i++)
		if (strcmp(rules[i].table, table) == 0)
			buf_printf(&sql, " OR NOT (%s)", rules[i].condition);
	if ((rc = sqlite3_prepare_v2(db->handle, buf_text(&sql), -1, &wrong, NULL)) != SQLITE_OK)
		db_fail(db, rc, sqlite3_errmsg(db->handle));
	if (sql.failed)
		db_out_of_memory(db);
	if (db_integer(db, wrong, 0))
		refuse(db, "%s has a value that cannot be right", table);
	sqlite3_finalize(wrong);
	buf_free(&sql);
}

static void check_times(void *db, int64_t start_ms UNUSED, const struct context_row *rows,
			size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (rows[i].mib.reported_ms < 0 || rows[i].mib.reported_ms > 2 * TIME_MAX_MS)
			refuse(db, "a pack has a time that cannot be right");
}

/* Unpacking checks the other values. `owners` selects each owner with each of its resolutions. */
static void check_packs(struct db *db, enum pack_table table, const char *owners)
{
	sqlite3_stmt *row = db_query(db, owners, "");

	while (db_step(db, row))
		packs_read(db,
			   &(struct pack_scan){table,
					       db_optional(row, 0),
					       {db_optional(row, 1), 0, RANGE_OPEN},
					       .columns = PACK_ALL},
			   check_times, db);
}

void profile_check_values(struct db *db)
{
	/* No report reads these, and they are not imported. */
	static const char *const unread[] = {"origin", "outbox", "epochs", "collector",
					     "unsent", "quotas", NULL};
	sqlite3_stmt *table;

	sqlite3_create_function(db->handle, "is_text", 1, SQLITE_UTF8, NULL, is_text, NULL, NULL);
	sqlite3_create_function(db->handle, "is_list", 1, SQLITE_UTF8, NULL, is_list, NULL, NULL);
	sqlite3_create_function(db->handle, "is_labels", 1, SQLITE_UTF8, NULL, is_labels, NULL,
				NULL);
	table = db_query(db,
			 "SELECT name FROM sqlite_schema WHERE type = 'table'"
			 " AND name NOT GLOB 'sqlite_*'",
			 "");
	while (db_step(db, table) && db_allocated(db, (void *)db_text(table, 0)))
		if (!is_among(db_text(table, 0), unread))
			check_table(db, db_text(table, 0));
	FOREACH_MEMORY (db, KINDS_WITH_WINDOWS)
		check_packs(db, PACKS_OF_WINDOWS,
			    "SELECT DISTINCT series, resolution FROM window_packs");
	FOREACH_MEMORY (db, KINDS_ALL)
		check_packs(db, PACKS_OF_LEVELS,
			    "SELECT DISTINCT process, resolution FROM level_packs");
}
