#include "daemon/store/db/unfreed_rows.h"

#include "daemon/store/db/contexts.h"

#define SUM(member, type, allocated, live) ", CAST(total(" #live ") AS " #type ")"

void unfreed_fold(struct db *db, int64_t series, int64_t from_ms, int64_t to_ms)
{
#define OF_STACKS                                                                           \
	" FROM unfreed WHERE resolution IN (0, 1, 2, 3) AND series = ?1 AND start_ms >= ?2" \
	" AND start_ms < ?3 AND context NOT IN (0, ?4)"
	int64_t uid =
		db_integer(db, db_query(db, "SELECT uid FROM series WHERE id = ?", "i", series), 0);
	int64_t overflow = contexts_overflow_row(db, uid);

	// clang-format off
	db_run(db,
	       INSERT_UNFREED " SELECT resolution, ?1, start_ms, ?4" TALLY_FIELDS(SUM) OF_STACKS
	       " GROUP BY resolution, start_ms" ADDING_TO_UNFREED,
	       "iiii", series, from_ms, to_ms, overflow);
	// clang-format on
	db_run(db, "DELETE" OF_STACKS, "iiii", series, from_ms, to_ms, overflow);
}

void unfreed_rebuild(struct db *db, int64_t resolution, int64_t series, int64_t from_ms,
		     int64_t to_ms)
{
	// clang-format off
	db_run(db,
	       INSERT_UNFREED " SELECT ?1, ?2, ?3, context" TALLY_FIELDS(SUM) " FROM unfreed"
	       " WHERE resolution = ?1 - 1 AND series = ?2 AND start_ms >= ?3 AND start_ms < ?4"
	       " GROUP BY context",
	       "iiii", resolution, series, from_ms, to_ms);
	// clang-format on
}
