#include "daemon/store/db/twins.h"

#include <ctype.h>

#include "proto/model/series.h"

#define PREFIX(prefix, number) prefix,

static const char *const prefixes[MEMORY_KIND_COUNT] = {TWIN_PREFIXES(PREFIX)};
/* From `until_version` on, the first two are views. */
static const struct {
	const char *name;
	enum memory_kinds kinds;
	int64_t until_version;
} tables[] = {
	{"windows", KINDS_ALL, FIRST_VERSION_WITH_PACKS},
	{"levels", KINDS_ALL, FIRST_VERSION_WITH_PACKS},
	{"window_packs", KINDS_WITH_WINDOWS, INT64_MAX},
	{"level_packs", KINDS_ALL, INT64_MAX},
	{"live", KINDS_ALL, INT64_MAX},
	{"overflow_parts", KINDS_ALL, INT64_MAX},
	{"summed_live", KINDS_ALL, INT64_MAX},
};

static bool names_table(const char *word, size_t size)
{
	for (size_t i = 0; i < COUNT_OF(tables); i++)
		if (strlen(tables[i].name) == size && memcmp(tables[i].name, word, size) == 0)
			return true;
	return false;
}

bool twins_advance(struct db *db, enum memory_kinds kinds, unsigned first)
{
	unsigned left = (unsigned)(db->lacks_idle ? kinds & (KINDS_ALL - KINDS_OF_IDLE) : kinds) >>
			first << first;

	db->memory = left ? (enum memory_kind)__builtin_ctz(left) : MEMORY_HEAP;
	return left;
}

void twins_note_unused(struct db *db)
{
	db->lacks_idle = !db_integer(
		db, db_query(db, "SELECT 1 FROM series WHERE fields & ?", "i", SERIES_TRACKS_IDLE),
		0);
}

void twins_put_sql(struct buf *out, const char *sql, enum memory_kind memory)
{
	while (*sql) {
		size_t size = 0;

		while (isalnum((unsigned char)sql[size]) || sql[size] == '_')
			size++;
		if (names_table(sql, size))
			buf_put_text(out, prefixes[memory]);
		buf_put(out, sql, MAX(size, 1));
		sql += MAX(size, 1);
	}
}

void twins_create(struct db *db, int64_t version)
{
	struct buf script = {0};
	const char *text;

	for (size_t i = 0; i < COUNT_OF(tables); i++) {
		sqlite3_stmt *row = db_query(
			db,
			"SELECT replace(sql, 'CREATE TABLE', 'CREATE TABLE IF NOT EXISTS') || ';'"
			" FROM sqlite_schema WHERE name = ?",
			"t", tables[i].name);

		while (db_step(db, row) && db_allocated(db, (void *)db_text(row, 0)))
			for (enum memory_kind kind = MEMORY_MMAP; kind < MEMORY_KIND_COUNT; kind++)
				if (version < tables[i].until_version &&
				    MEMORY_IS_IN(kind, tables[i].kinds))
					twins_put_sql(&script, db_text(row, 0), kind);
	}
	text = buf_text(&script);
	if (script.failed)
		db_out_of_memory(db);
	db_script(db, text);
	buf_free(&script);
}
