#include "daemon/store/db/pack_schema.h"

#include "daemon/store/db/columns.h"
#include "daemon/store/db/pack_predictions.h"
#include "daemon/store/db/packs.h"
#include "daemon/store/db/twins.h"

static const char *const old_tables[] = {
	[PACKS_OF_WINDOWS] = "windows", [PACKS_OF_LEVELS] = "levels"};

static void run_for_twin(struct db *db, struct buf *sql)
{
	struct buf twin = {0};
	const char *text;

	twins_put_sql(&twin, buf_text(sql), db->memory);
	text = buf_text(&twin);
	if (sql->failed || twin.failed)
		db_out_of_memory(db);
	db_script(db, text);
	buf_free(&twin);
	buf_free(sql);
}

static bool has_old_table(struct db *db, enum pack_table table)
{
	struct buf name = {0};
	bool has;

	twins_put_sql(&name, old_tables[table], db->memory);
	has = db_integer(db,
			 db_query(db,
				  "SELECT 1 FROM sqlite_schema WHERE type = 'table' AND name = ?",
				  "t", buf_text(&name)),
			 0);
	if (name.failed)
		db_out_of_memory(db);
	buf_free(&name);
	return has;
}

static void write_moved(struct db *db, const struct pack_window *window, struct context_row *rows,
			size_t count)
{
	packs_write_rows(db, window, rows, count);
	for (size_t i = 0; i < count; i++)
		mib_clear(&rows[i].mib);
}

static void move_rows(struct db *db, enum pack_table table)
{
	static const char *const sql[] = {
		[PACKS_OF_WINDOWS] =
			"SELECT series, resolution, start_ms, context, " ALLOCATED_COLUMNS
			", " MIB_COLUMNS
			" FROM windows ORDER BY resolution, series, start_ms, context",
		[PACKS_OF_LEVELS] = "SELECT process, resolution, start_ms, context, " LIVE_COLUMNS
				    ", changed_ms"
				    " FROM levels ORDER BY process, resolution, start_ms, context",
	};
	const int rest = 4 + TALLY_COLUMN_COUNT;
	sqlite3_stmt *row = db_query(db, sql[table], "");
	struct context_row rows[PACK_ROWS];
	struct pack_window window = {.table = table};
	size_t count = 0;

	while (db_step(db, row)) {
		struct pack_window next = {table, db_optional(row, 0), db_optional(row, 1),
					   db_optional(row, 2)};

		if (count == PACK_ROWS || next.owner != window.owner ||
		    next.resolution != window.resolution || next.start_ms != window.start_ms) {
			write_moved(db, &window, rows, count);
			count = 0;
		}
		window = next;
		rows[count] =
			(struct context_row){db_optional(row, 3), .tally = columns_tally(row, 4)};
		if (table == PACKS_OF_WINDOWS)
			columns_mib(db, row, rest, &rows[count].mib);
		else
			rows[count].mib.reported_ms = db_optional(row, rest);
		count++;
	}
	write_moved(db, &window, rows, count);
}

static bool is_packed(const struct db *db, enum pack_table table)
{
	return table == PACKS_OF_LEVELS || MEMORY_IS_IN(db->memory, KINDS_WITH_WINDOWS);
}

void pack_schema_move_rows(struct db *db)
{
	FOREACH_MEMORY (db, KINDS_ALL) {
		for (enum pack_table table = PACKS_OF_WINDOWS; table <= PACKS_OF_LEVELS; table++) {
			struct buf sql = {0};

			if (!has_old_table(db, table))
				continue;
			if (is_packed(db, table))
				move_rows(db, table);
			buf_printf(&sql, "DROP TABLE %s", old_tables[table]);
			run_for_twin(db, &sql);
		}
	}
}

struct column {
	int number;
	const char *name, *stored_name; /* the latter is the same in both tables */
};

static size_t list_columns(enum pack_table table, struct column columns[PACK_WINDOW_COLUMNS])
{
	bool is_level = table == PACKS_OF_LEVELS;
	int tally = PACK_FIRST_TALLY;
	size_t count = 0;

	columns[count++] = (struct column){PACK_CONTEXT, "context", "context"};
	if (is_level)
		columns[count++] = (struct column){PACK_TIME, "changed_ms", "time"};
#define X(member, type, allocated, live) \
	columns[count++] =               \
		(struct column){tally++, (const char *[]){#allocated, #live}[is_level], #member};
	TALLY_FIELDS(X)
#undef X
	for (int i = 0; !is_level && i < MIB_FIELD_COUNT; i++)
		columns[count++] = (struct column){PACK_FIRST_FIELD + i, mib_fields[i].name,
						   mib_fields[i].name};
	if (!is_level)
		columns[count++] = (struct column){PACK_TIME, "reported_ms", "time"};
	return count;
}

/* A column without a number, as each of a lone row is, selects the 0 that starts every row. */
static void put_stored(struct buf *sql, const struct column *column)
{
	buf_put_text(sql, ",\n  ");
	if (pack_column_is_real(column->number))
		buf_printf(sql, "%s, ", column->name);
	else
		buf_printf(sql, "%s + ", column->name);
	buf_printf(sql, "json_extract(value, '$[0' || substr(layout, %d, %d) || ']') AS _%s",
		   column->number * PACK_LAYOUT_PLACES + 1, PACK_LAYOUT_PLACES,
		   column->stored_name);
}

/* A real is made in the last step, so that nothing is rounded. */
static void put_value(struct buf *sql, const struct column *column)
{
#define X(predicted, formula, sql) [predicted] = sql,
	static const char *const predictions[PACK_WINDOW_COLUMNS] = {PACK_PREDICTIONS(X)};
#undef X
	const char *name = column->name, *stored = column->stored_name,
		   *prediction = predictions[column->number];

	if (pack_column_is_real(column->number))
		buf_printf(sql, ",\n%s + iif(row_count > 1, _%s + %s, 0)", name, stored,
			   prediction);
	else if (prediction)
		buf_printf(sql, ",\n_%s + iif(row_count > 1, %s, 0)", stored, prediction);
	else if (strcmp(name, "reported_ms") == 0)
		buf_put_text(sql, ",\nhistogram, ifnull(_time, 0)");
	else
		buf_printf(sql, ",\n_%s", stored);
	buf_printf(sql, " AS %s", name);
}

/*
 * The marks of pack_digits.h turn into the punctuation of JSON. Each row is an array within a
 * string, which json_each gives far more quickly than an array.
 */
#define ROWS_AS_JSON                                                      \
	"'[\"[0' || replace(replace(replace(replace(replace(hex(digits)," \
	" 'A', ']\",\"[0'), 'B', ','), 'C', ',0'), 'D', ',-'), 'F', ',null') || ']\"]'"

static void create_view(struct db *db, enum pack_table table)
{
	bool is_level = table == PACKS_OF_LEVELS;
	const char *keys =
		is_level ? "process, resolution, start_ms" : "resolution, series, start_ms";
	struct column columns[PACK_WINDOW_COLUMNS];
	size_t count = list_columns(table, columns);
	struct buf sql = {0};

	buf_printf(&sql, "DROP VIEW IF EXISTS %s; CREATE VIEW %s AS SELECT %s", old_tables[table],
		   old_tables[table], keys);
	for (size_t i = 0; i < count; i++)
		put_value(&sql, &columns[i]);
	buf_printf(&sql, "\nFROM (SELECT %s, row_count, key AS position%s", keys,
		   is_level ? "" : ", histogram");
	for (size_t i = 0; i < count; i++)
		put_stored(&sql, &columns[i]);
	buf_printf(&sql, "\n  FROM %s, json_each(" ROWS_AS_JSON ") WHERE key < row_count)",
		   is_level ? "level_packs" : "window_packs");
	run_for_twin(db, &sql);
}

void pack_schema_create_views(struct db *db)
{
	FOREACH_MEMORY (db, KINDS_ALL)
		for (enum pack_table table = PACKS_OF_WINDOWS; table <= PACKS_OF_LEVELS; table++)
			if (is_packed(db, table))
				create_view(db, table);
}
