#include "daemon/store/write/symbols.h"

#include "daemon/store/db/columns.h"
#include "daemon/store/write/outbox.h"
#include "proto/base/text.h"

int64_t symbols_module_row(struct db *db, const struct module_info *module)
{
	static const char upsert[] =
		"INSERT INTO modules (build_id, uid, name, path, code_address) VALUES (?, ?, ?3, ?4, ?5)"
		" ON CONFLICT DO UPDATE SET code_address = coalesce(code_address, ?5),"
		" name = iif(path = '', ?3, name), path = iif(path = '', ?4, path) RETURNING id";

	return db_integer(db,
			  db_query(db, upsert, "tittu", module->build_id, module->uid, module->name,
				   module->path, module->code_address),
			  0);
}

int64_t symbols_location_row(struct db *db, int64_t module, uint64_t address, bool *added)
{
	static const char find[] = "SELECT id FROM locations WHERE module = ? AND address = ?";
	int64_t row = db_integer(db, db_query(db, find, "ii", module, (int64_t)address), 0);

	if (row)
		return row;
	db_run(db, "INSERT INTO locations (module, address) VALUES (?, ?)", "ii", module,
	       (int64_t)address);
	*added = true;
	return sqlite3_last_insert_rowid(db->handle);
}

/*
 * If the statement has updated the location's quality, its frames follow. Returns whether it has.
 */
static bool replace_frames(struct db *db, sqlite3_stmt *update, int64_t location,
			   const struct symbols *symbols)
{
	if (!db_integer(db, update, 0))
		return false;
	db_run(db, "DELETE FROM frames WHERE location = ?", "i", location);
	for (size_t depth = 0; depth < symbols->count; depth++) {
		sqlite3_stmt *insert = db_query(
			db,
			"INSERT INTO frames (location, depth, inlined, " FRAME_COLUMNS
			") VALUES (?, ?, ?, " FIELD_MARKS(FRAME_FIELDS) ")",
			"iii", location, (int64_t)depth, (int64_t)(depth + 1 < symbols->count));

		columns_bind(insert, 4, frame_fields, &symbols->frames[depth]);
		db_step(db, insert);
	}
	return true;
}

void symbols_take_from_host(struct db *db, int64_t location, const struct symbols *symbols,
			    bool is_system)
{
	static const char improve[] =
		"UPDATE locations SET quality = ?2 WHERE id = ?1 AND quality < ?2 RETURNING 1";

	if (replace_frames(db, db_query(db, improve, "ii", location, symbols->quality), location,
			   symbols) &&
	    symbols->quality == QUALITY_DEBUG_INFO)
		db_run(db,
		       "UPDATE modules SET system = ?1"
		       " WHERE id = (SELECT module FROM locations WHERE id = ?2) AND system != ?1",
		       "ii", (int64_t)is_system, location);
}

/* Frames never get worse, because the file that gave them may have been evicted since. */
void symbols_take_from_lookup(struct db *db, int64_t location, int64_t module, int64_t address,
			      const struct symbols *symbols, uint64_t function_start)
{
	static const char settle[] = "UPDATE locations SET pending = 0, quality = max(quality, ?2)"
				     " WHERE id = ?1 AND (module, address) = (?3, ?4) AND pending"
				     " RETURNING quality = ?2";
	sqlite3_stmt *update =
		db_query(db, settle, "iiii", location, symbols->quality, module, address);

	if (!replace_frames(db, update, location, symbols))
		return;
	symbols_note_function_start(db, location, function_start);
	if (symbols->count || function_start)
		outbox_note_symbols(db, location);
}

void symbols_note_function_start(struct db *db, int64_t location, uint64_t start)
{
	static const char update[] =
		"UPDATE locations SET function_start = ?2 WHERE id = ?1 AND function_start != ?2";

	if (start)
		db_run(db, update, "ii", location, (int64_t)start);
}

bool symbols_describe_module(struct db *db, int64_t row, const struct module_info *module,
			     const char *lacks)
{
	static const char update[] =
		"UPDATE modules SET code_address = coalesce(?4, code_address), system = iif(?4 IS NULL, system, ?5),"
		" ask_again_ms = iif(?6 IN (lacks, ''), ask_again_ms, 0), lacks = nullif(?6, '')"
		" WHERE (id, build_id, uid) = (?1, ?2, ?3) RETURNING 1";

	return db_integer(db,
			  db_query(db, update, "itiuit", row, module->build_id, module->uid,
				   module->code_address, (int64_t)module->is_system, lacks),
			  0);
}

void symbols_look_up_again(struct db *db, const char *build_id, int64_t uid, const char *path)
{
#define OF_BUILD " build_id = ?1 AND (?2 IS NULL OR uid = ?2)"
	db_run(db,
	       "UPDATE locations SET pending = 1 WHERE module IN (SELECT id FROM modules WHERE" OF_BUILD
	       ")",
	       "tu", build_id, uid);
	if (path && path[0])
		db_run(db, "UPDATE modules SET name = ?3, path = ?4 WHERE path = '' AND" OF_BUILD,
		       "tutt", build_id, uid, text_basename(path), path);
}

void symbols_look_up_incomplete(struct db *db)
{
	db_run(db, "UPDATE locations SET pending = 1 WHERE quality < ? AND NOT pending", "i",
	       (int64_t)QUALITY_DEBUG_INFO);
}

void symbols_note_request(struct db *db, const char *build_id, int64_t servers, int64_t again_ms)
{
	db_run(db, "UPDATE modules SET asked_of = ?, ask_again_ms = ? WHERE build_id = ?", "iit",
	       servers, again_ms, build_id);
}

void symbols_keep_debug_frames(struct db *db, int64_t module)
{
	db_run(db, "UPDATE locations SET pending = 0 WHERE module = ? AND pending AND quality = ?",
	       "ii", module, (int64_t)QUALITY_DEBUG_INFO);
}
