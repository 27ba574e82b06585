#include "daemon/store/retention/orphans.h"

#include "daemon/store/db/pack_contexts.h"
#include "daemon/store/db/twins.h"
#include "proto/model/series.h"

// clang-format off
#define LACKS_WINDOWS(prefix, memory)                                  \
	" AND NOT EXISTS (SELECT 1 FROM " prefix "window_packs"        \
	"  WHERE resolution IN (0, 1, 2, 3) AND series = series.id)"
#define LACKS_SUMS(prefix, memory)                                     \
	" AND NOT EXISTS (SELECT 1 FROM " prefix "summed_live"         \
	"  WHERE resolution IN (0, 1, 2, 4) AND series = series.id)"
#define IN_WINDOWS(prefix, memory) \
	" UNION ALL " SELECT_CONTEXTS_OF_PACKS(prefix "window_packs WHERE resolution = 2", "series")
#define IN_LIVE_ROWS(prefix, memory)                                                       \
	" UNION ALL SELECT context FROM " prefix "live"                                    \
	" UNION ALL " SELECT_CONTEXTS_OF_PACKS("processes CROSS JOIN " prefix "level_packs" \
	"  WHERE process = processes.id AND resolution IN (2, 3)", "processes.id")         \
	" UNION ALL SELECT context FROM " prefix "summed_live WHERE resolution IN (2, 4)"

/* A summed series stays for as long as a series that it sums does. */
static const char remove_unused_series[] =
	"DELETE FROM series WHERE kind = ?1"
	" AND NOT EXISTS (SELECT 1 FROM processes WHERE series = series.id)"
	WINDOW_PREFIXES(LACKS_WINDOWS)
	TWIN_PREFIXES(LACKS_SUMS)
	" AND NOT EXISTS (SELECT 1 FROM sanitizer_stats"
	"  WHERE resolution IN (0, 1, 2, 3) AND series = series.id)"
	" AND NOT EXISTS (SELECT 1 FROM unfreed"
	"  WHERE resolution IN (0, 1, 2, 3) AND series = series.id)"
	" AND id NOT IN (SELECT series FROM imports)"
	" AND (?1 != 2 OR (service, build_id, uid) NOT IN"
	"  (SELECT service, build_id, uid FROM series WHERE kind = 1))";

/* Day rows have every context that the finer rows have, and outlast them. */
static const char remove_unused_contexts[] =
	"DELETE FROM contexts WHERE id NOT IN ("
	"SELECT context FROM sanitizer_stats WHERE resolution = 2"
	WINDOW_PREFIXES(IN_WINDOWS)
	TWIN_PREFIXES(IN_LIVE_ROWS)
	" UNION ALL SELECT context FROM inheritance"
	" UNION ALL SELECT context FROM unfreed WHERE resolution = 2"
	" UNION ALL SELECT context FROM processes CROSS JOIN peaks"
	"  WHERE process = processes.id AND resolution = 2"
	" UNION ALL SELECT value FROM outbox, json_each(outbox.contexts))";
// clang-format on

void orphans_remove(struct db *db)
{
	bool has_removed_contexts;

	for (int64_t kind = SERIES_LOCAL; kind <= SERIES_SUMMED; kind++)
		db_run(db, remove_unused_series, "i", kind);
	db_run(db, remove_unused_contexts, "");
	has_removed_contexts = !db->error && sqlite3_changes(db->handle);
	db_run(db, "DELETE FROM quotas WHERE NOT contexts AND NOT series", "");
	if (!has_removed_contexts)
		return;
	db_run(db,
	       "DELETE FROM locations"
	       " WHERE id NOT IN (SELECT value FROM contexts, json_each(stack))",
	       "");
	db_run(db, "DELETE FROM frames WHERE location NOT IN (SELECT id FROM locations)", "");
	db_run(db,
	       "DELETE FROM modules"
	       " WHERE NOT EXISTS (SELECT 1 FROM locations WHERE module = modules.id)",
	       "");
}
