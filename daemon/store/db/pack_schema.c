#include "daemon/store/db/pack_schema.h"

#include "daemon/store/db/columns.h"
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

/* A lone row has no layout, which selects no digits; and those count as 0. */
static void put_column(struct buf *sql, const char *name, int column, enum pack_table table)
{
	bool may_be_unknown = table == PACKS_OF_WINDOWS && column >= PACK_TIME;
	bool is_zero_if_unknown = may_be_unknown && column == PACK_TIME;
	int at = column * PACK_LAYOUT_PLACES + 1;

	buf_printf(
		sql,
		",\n%sp.%s + CAST(%ssubstr(value, substr(layout, %d, %d), substr(layout, %d, %d))%s AS INTEGER)%s AS %s",
		is_zero_if_unknown ? "ifnull(" : "", name, may_be_unknown ? "nullif(ltrim(" : "",
		at, PACK_START_PLACES, at + PACK_START_PLACES, PACK_WIDTH_PLACES,
		may_be_unknown ? ", '0'), 'F')" : "", is_zero_if_unknown ? ", 0)" : "", name);
}

static void put_tally(struct buf *sql, enum pack_table table)
{
#define X(member, type, allocated, live) \
	{[PACKS_OF_WINDOWS] = #allocated, [PACKS_OF_LEVELS] = #live},
	static const char *const names[][2] = {TALLY_FIELDS(X)};
#undef X

	for (int i = 0; i < TALLY_COLUMN_COUNT; i++)
		put_column(sql, names[i][table], PACK_FIRST_TALLY + i, table);
}

static void create_view(struct db *db, enum pack_table table)
{
	struct buf sql = {0};

	buf_printf(&sql, "DROP VIEW IF EXISTS %s; CREATE VIEW %s AS SELECT %s, start_ms",
		   old_tables[table], old_tables[table],
		   table == PACKS_OF_WINDOWS ? "resolution, series" : "process, resolution");
	put_column(&sql, "context", PACK_CONTEXT, table);
	if (table == PACKS_OF_LEVELS)
		put_column(&sql, "changed_ms", PACK_TIME, table);
	put_tally(&sql, table);
	if (table == PACKS_OF_WINDOWS) {
		for (int i = 0; i < MIB_FIELD_COUNT; i++)
			put_column(&sql, mib_fields[i].name, PACK_FIRST_FIELD + i, table);
		buf_put_text(&sql, ", histogram");
		put_column(&sql, "reported_ms", PACK_TIME, table);
	}
	buf_printf(&sql,
		   "\nFROM %s p, json_each('[\"' || replace(hex(digits), 'A', '\",\"') || '\"]')",
		   table == PACKS_OF_WINDOWS ? "window_packs" : "level_packs");
	run_for_twin(db, &sql);
}

void pack_schema_create_views(struct db *db)
{
	FOREACH_MEMORY (db, KINDS_ALL)
		for (enum pack_table table = PACKS_OF_WINDOWS; table <= PACKS_OF_LEVELS; table++)
			if (is_packed(db, table))
				create_view(db, table);
}
