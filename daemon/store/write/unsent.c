#include "daemon/store/write/unsent.h"

#include <inttypes.h>
#include <stdlib.h>

#include "daemon/store/db/resolutions.h"
#include "daemon/store/db/twins.h"
#include "proto/base/clock.h"
#include "proto/model/mib.h"

/* The arguments of changed(): the table, the resolution, the owner, the window's start, the key. */
#define ON(event, table, arguments)                                                              \
	"CREATE TEMP TRIGGER unsent_" event "_" table " AFTER " event " ON main." table " BEGIN" \
	" SELECT changed(" arguments "); END;"
#define ON_WRITE(table, arguments) ON("INSERT", table, arguments) ON("UPDATE", table, arguments)
#define WINDOW_KEY "new.resolution, new.series, new.start_ms, new.context"

// clang-format off
#define ON_FIGURES(prefix, memory)                                                           \
	ON_WRITE(prefix "live", memory "06, NULL, new.process, 0, new.context")              \
	ON("DELETE", prefix "live", memory "06, NULL, old.process, 0, old.context")          \
	ON_WRITE(prefix "summed_live", memory "08, " WINDOW_KEY)

/* The rows of packs are listed by packs_write. */
static const char triggers[] =
	ON("UPDATE", "locations", "0, NULL, 0, 0, new.id")
	ON_WRITE("processes", "3, NULL, 0, 0, new.id")
	ON_WRITE("sanitizer_stats", "5, " WINDOW_KEY)
	ON_WRITE("hosts", "9, NULL, 0, 0, new.id")
	ON_WRITE("peaks", "11, new.resolution, new.process, new.start_ms, new.context")
	ON_WRITE("unfreed", "12, " WINDOW_KEY)
	ON_WRITE("residency", "13, new.resolution, new.process, new.start_ms, 0")
	TWIN_PREFIXES(ON_FIGURES);
// clang-format on

_Static_assert(TABLE_LOCATIONS == 0 && TABLE_PROCESSES == 3 && TABLE_HOSTS == 9 &&
		       TABLE_PEAKS == 11 && TABLE_RESIDENCY == 13 && UNSENT_TWIN_STEP == 100,
	       "as in the triggers");

/* In `resolutions`: from when on this database has the rows of every service. */
#define WHOLE_SINCE                        \
	"max(complete_since_ms, coalesce(" \
	"(SELECT max(before_ms) FROM evictions WHERE kind = id AND kind != 2), 0))"

struct unsent {
	struct buf changes;
	int64_t incomplete_before_ms[RESOLUTION_BY_HOST + 1];
};

static void on_change(sqlite3_context *call, int count UNUSED, sqlite3_value **values)
{
	struct unsent *unsent = sqlite3_user_data(call);
	struct row_key change = {sqlite3_value_int64(values[0]),
				 sqlite3_value_type(values[1]) == SQLITE_NULL
					 ? UNKNOWN
					 : sqlite3_value_int64(values[1]),
				 sqlite3_value_int64(values[2]), sqlite3_value_int64(values[3]),
				 .key = sqlite3_value_int64(values[4])};

	if (!buf_push(&unsent->changes, &change, sizeof change))
		sqlite3_result_error_nomem(call);
}

void unsent_watch(struct db *db)
{
	if (!(db->unsent = db_allocated(db, calloc(1, sizeof *db->unsent))))
		return;
	if (sqlite3_create_function(db->handle, "changed", 5, SQLITE_UTF8, db->unsent, on_change,
				    NULL, NULL) != SQLITE_OK)
		db_out_of_memory(db);
	db->changed_rows = &db->unsent->changes;
	db_script(db, "PRAGMA temp_store = MEMORY");
	db_script(db, triggers);
}

void unsent_free(struct unsent *unsent)
{
	if (unsent)
		buf_free(&unsent->changes);
	free(unsent);
}

/* A collector that is new to the cluster, or has run without it, must send everything it has. */
void unsent_prepare(struct db *db)
{
	int64_t id;

	if (!db->unsent) {
		db_run(db, "UPDATE collector SET watched = 0 WHERE watched", "");
		db_run(db, "DELETE FROM unsent WHERE id", "");
		return;
	}
	arc4random_buf(&id, sizeof id);
	db_run(db,
	       "INSERT INTO collector (id, version, watched) SELECT ?, 0, 0 WHERE NOT EXISTS (SELECT 1 FROM collector)",
	       "i", (id & INT64_MAX) | 1);
	if (!db_integer(db,
			db_query(db,
				 "UPDATE collector SET watched = 1 WHERE NOT watched RETURNING 1",
				 ""),
			0))
		return;
	db_run(db, "UPDATE resolutions SET cluster_since_ms = " WHOLE_SINCE, "");
	unsent_add_range(db, 0, RANGE_OPEN);
}

static int by_entry(const struct row_key *a, const struct row_key *b)
{
	if (a->table != b->table)
		return ORDER(a->table, b->table);
	if (a->resolution != b->resolution)
		return ORDER(a->resolution, b->resolution);
	return a->owner != b->owner ? ORDER(a->owner, b->owner) : ORDER(a->start_ms, b->start_ms);
}

static int by_key(const void *left, const void *right)
{
	const struct row_key *a = left, *b = right;
	int order = by_entry(a, b);

	return order ? order : ORDER(a->key, b->key);
}

/* Returns how many of the sorted changes went into it. */
static size_t add_entry(struct db *db, const struct row_key *changes, size_t count)
{
	struct buf keys = {0};
	const char *text;
	size_t done = 0;

	for (; done < MIN(count, UNSENT_ENTRY_KEYS) && by_entry(&changes[done], changes) == 0;
	     done++)
		if (!done || changes[done].key != changes[done - 1].key)
			buf_printf(&keys, "%c%" PRId64, done ? ',' : '[', changes[done].key);
	buf_put_byte(&keys, ']');
	text = buf_text(&keys);
	if (keys.failed)
		db_out_of_memory(db);
	db_run(db,
	       "INSERT INTO unsent (kind, resolution, owner, start_ms, changed_ms, keys)"
	       " VALUES (?, ?, ?, ?, ?, ?)",
	       "iuiiit", changes->table, changes->resolution, changes->owner, changes->start_ms,
	       wall_ms(), text);
	buf_free(&keys);
	return done;
}

void unsent_seal(struct db *db)
{
	struct unsent *unsent = db->unsent;
	struct row_key *changes;
	size_t count;

	if (!unsent)
		return;
	changes = BUF_ITEMS(&unsent->changes, struct row_key);
	if ((count = BUF_COUNT(&unsent->changes, struct row_key)))
		qsort(changes, count, sizeof *changes, by_key);
	for (size_t done = 0; done < count && !db->error;)
		done += add_entry(db, changes + done, count - done);
	for (int64_t i = 0; i <= RESOLUTION_BY_HOST; i++)
		if (unsent->incomplete_before_ms[i])
			db_run(db,
			       "UPDATE resolutions SET cluster_since_ms = ?2 WHERE id = ?1 AND cluster_since_ms < ?2",
			       "ii", i, unsent->incomplete_before_ms[i]);
	buf_free(&unsent->changes);
	*unsent = (struct unsent){0};
}

void unsent_note_incomplete(struct db *db, int64_t resolution, int64_t before_ms)
{
	if (db->unsent)
		db->unsent->incomplete_before_ms[resolution] =
			MAX(db->unsent->incomplete_before_ms[resolution], before_ms);
}

int64_t unsent_count(struct db *db)
{
	return db_integer(
		db,
		db_query(db, "SELECT sum(json_array_length(keys)) FROM unsent WHERE kind != ?", "i",
			 (int64_t)TABLE_HOSTS),
		0);
}

#define ADD(table, resolution, owner, start, key, source)                                        \
	"INSERT INTO unsent (kind, resolution, owner, start_ms, changed_ms, keys) SELECT " table \
	" + ?4, " resolution ", " owner ", " start ", ?3,"                                       \
	" json_group_array(DISTINCT " key ") FROM " source " GROUP BY 2, 3, 4, " key             \
	" / 4096 RETURNING"                                                                      \
	" json_array_length(keys)"
#define OVERLAPS(table) \
	table " JOIN resolutions r ON r.id = resolution WHERE start_ms + r.span_ms > ?1 AND start_ms < ?2"
#define RAN "started_ms < ?2 AND coalesce(ended_ms, ?1) >= ?1"

static int64_t add_all(struct db *db, const char *const *statements, size_t count, int64_t from_ms,
		       int64_t to_ms)
{
	int64_t rows = 0;

	for (size_t i = 0; i < count; i++) {
		sqlite3_stmt *added = db_query(db, statements[i], "iiii", from_ms, to_ms, wall_ms(),
					       (int64_t)db->memory * UNSENT_TWIN_STEP);

		while (db_step(db, added))
			rows += db_optional(added, 0);
	}
	return rows;
}

int64_t unsent_add_range(struct db *db, int64_t from_ms, int64_t to_ms)
{
	static const char *const statements[] = {
		ADD("3", "NULL", "0", "0", "id", "processes WHERE " RAN),
		ADD("5", "resolution", "series", "start_ms", "context",
		    OVERLAPS("sanitizer_stats")),
		ADD("9", "NULL", "0", "0", "id", "hosts"),
		ADD("13", "resolution", "process", "start_ms", "0", OVERLAPS("residency")),
		ADD("13", "resolution", "process", "start_ms", "0",
		    "residency JOIN processes ON id = process WHERE resolution = 4 AND " RAN),
		ADD("11", "resolution", "process", "start_ms", "context", OVERLAPS("peaks")),
		ADD("12", "resolution", "series", "start_ms", "context", OVERLAPS("unfreed")),
	};
	static const char *const of_windows =
		ADD("4", "resolution", "series", "start_ms", "context", OVERLAPS("windows"));
	static const char *const of_twins[] = {
		ADD("6", "NULL", "process", "0", "context",
		    "live JOIN processes ON id = process WHERE " RAN),
		ADD("7", "resolution", "process", "start_ms", "context", OVERLAPS("levels")),
		ADD("8", "resolution", "series", "start_ms", "context", OVERLAPS("summed_live")),
		ADD("8", "resolution", "series", "start_ms", "context",
		    "summed_live WHERE resolution = 4"),
	};
	int64_t rows = add_all(db, statements, COUNT_OF(statements), from_ms, to_ms);

	FOREACH_MEMORY (db, KINDS_WITH_WINDOWS)
		rows += add_all(db, &of_windows, 1, from_ms, to_ms);
	FOREACH_MEMORY (db, KINDS_ALL)
		rows += add_all(db, of_twins, COUNT_OF(of_twins), from_ms, to_ms);
	return rows;
}

void unsent_confirm(struct db *db, int64_t last_entry, int64_t version)
{
	db_run(db, "DELETE FROM unsent WHERE id <= ?", "i", last_entry);
	db_run(db, "UPDATE collector SET version = ?", "i", version);
}

void unsent_set_keeps(struct db *db, const struct cluster_keep keeps[RESOLUTION_IDS])
{
	for (int64_t i = 0; i < RESOLUTION_IDS; i++) {
		/*
		 * When rows are to be kept longer, only those that this collector can send again
		 * will be.
		 */
		db_run(db,
		       "UPDATE resolutions SET cluster_since_ms = max(cluster_since_ms, " WHOLE_SINCE
		       ")"
		       " WHERE id = ? AND cluster_keep_ms < ?",
		       "ii", i, keeps[i].keep_ms);
		db_run(db,
		       "UPDATE resolutions SET (cluster_keep_ms, cluster_keep_changed_ms,"
		       " cluster_latest_day) = (?, ?, ?) WHERE id = ?",
		       "iiii", keeps[i].keep_ms, keeps[i].changed_ms, keeps[i].latest_day, i);
	}
}
