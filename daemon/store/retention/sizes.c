#include "daemon/store/retention/sizes.h"

#include "daemon/store/db/pack_contexts.h"
#include "daemon/store/db/twins.h"

struct space sizes_of_database(struct db *db)
{
	int64_t page = db_integer(db, db_query(db, "PRAGMA page_size", ""), 0);
	int64_t all = db_integer(db, db_query(db, "PRAGMA page_count", ""), 0);
	int64_t unused = db_integer(db, db_query(db, "PRAGMA freelist_count", ""), 0);

	return (struct space){(all - unused) * page, unused * page};
}

#define SERIES "SELECT id FROM series WHERE service = ?1 AND uid = ?2"
#define PROCESSES "SELECT id FROM processes WHERE series IN (" SERIES ")"
#define OF_SERIES " WHERE resolution IN (0, 1, 2, 3, 4) AND series IN (" SERIES ")"
#define OF_PROCESSES " WHERE process IN (" PROCESSES ")"
#define IN_DAYS                                                                                  \
	SELECT_CONTEXTS_OF_PACKS("window_packs WHERE resolution = 2 AND series IN (" SERIES ")", \
				 "series")

static int64_t add_up(struct db *db, const char *const *sql, size_t count, struct service service)
{
	int64_t bytes = 0;

	for (size_t i = 0; i < count; i++)
		bytes += db_integer(db, db_query(db, sql[i], "ti", service.name, service.uid), 0);
	return bytes;
}

/* The factors are typical sizes of a row. A stack's text stands in for its locations and frames. */
int64_t sizes_of_service(struct db *db, struct service service)
{
	static const char *const parts[] = {
		"SELECT sum(150 + 2 * length(labels)) FROM series WHERE id IN (" SERIES ")",
		"SELECT 300 * count(*) FROM (" PROCESSES ")",
		"SELECT 30 * count(*) FROM sanitizer_stats" OF_SERIES,
		"SELECT 90 * count(*) FROM totals" OF_PROCESSES,
		"SELECT 90 * count(*) FROM inheritance" OF_PROCESSES,
		"SELECT 40 * count(*) FROM unfreed" OF_SERIES,
		"SELECT 35 * count(*) FROM peaks" OF_PROCESSES,
		"SELECT 70 * count(*) FROM residency" OF_PROCESSES,
	};
	static const char *const of_twins[] = {
		"SELECT 40 * count(*) FROM summed_live" OF_SERIES,
		"SELECT 70 * count(*) FROM live" OF_PROCESSES,
		"SELECT 70 * count(*) FROM overflow_parts" OF_PROCESSES,
		"SELECT sum(65 + length(layout) + length(digits)) FROM level_packs" OF_PROCESSES,
	};
	static const char *const of_windows[] = {
		"SELECT sum(105 + length(layout) + length(digits) + coalesce(length(histogram), 0))"
		" FROM window_packs" OF_SERIES,
		"SELECT sum(80 + 2 * length(stack)) FROM contexts WHERE id IN"
		" (" IN_DAYS " UNION ALL SELECT context FROM live" OF_PROCESSES ")",
	};
	int64_t bytes = add_up(db, parts, COUNT_OF(parts), service);

	FOREACH_MEMORY (db, KINDS_ALL)
		bytes += add_up(db, of_twins, COUNT_OF(of_twins), service);
	FOREACH_MEMORY (db, KINDS_WITH_WINDOWS)
		bytes += add_up(db, of_windows, COUNT_OF(of_windows), service);
	return bytes;
}
