#include "daemon/store/db/last_levels.h"

struct search {
	struct db *db;
	int64_t before_ms;
	struct table *levels;
};

static void take_levels(void *argument, int64_t start_ms UNUSED, const struct context_row *rows,
			size_t count)
{
	const struct search *search = argument;

	for (const struct context_row *row = rows; row < rows + count; row++) {
		struct last_level *last;
		bool is_new;

		if (row->mib.reported_ms < search->before_ms &&
		    (last = db_allocated(search->db,
					 table_insert(search->levels, &row->context, &is_new))) &&
		    (is_new || row->mib.reported_ms > last->changed_ms))
			*last = (struct last_level){row->context, row->mib.reported_ms, row->tally};
	}
}

void last_levels_read(struct db *db, const struct pack_scan *scan, int64_t before_ms,
		      struct table *levels)
{
	packs_read(db, scan, take_levels, &(struct search){db, before_ms, levels});
}
