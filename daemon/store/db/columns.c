#include "daemon/store/db/columns.h"

#include <inttypes.h>
#include <stdlib.h>

void columns_put_list(struct buf *out, const int64_t *values, size_t count)
{
	buf_put_byte(out, '[');
	for (size_t i = 0; i < count; i++)
		buf_printf(out, "%s%" PRId64, i ? "," : "", values[i]);
	buf_put_byte(out, ']');
}

size_t columns_list(const char *text, int64_t *values, size_t most)
{
	size_t count = 0;

	while (text && count < most && (*text == '[' || *text == ',') && text[1] != ']') {
		char *end;

		values[count++] = strtoll(text + 1, &end, 10);
		text = end;
	}
	return count;
}

struct tally columns_tally(sqlite3_stmt *statement, int first)
{
	return (struct tally){
		sqlite3_column_int64(statement, first),
		sqlite3_column_int64(statement, first + 1),
		sqlite3_column_int64(statement, first + 2),
		sqlite3_column_double(statement, first + 3),
		sqlite3_column_double(statement, first + 4),
	};
}

void columns_bind_tally(sqlite3_stmt *statement, int first, const struct tally *tally)
{
	if (!statement)
		return;
	sqlite3_bind_int64(statement, first, tally->count);
	sqlite3_bind_int64(statement, first + 1, tally->bytes);
	sqlite3_bind_int64(statement, first + 2, tally->samples);
	sqlite3_bind_double(statement, first + 3, tally->count_variance);
	sqlite3_bind_double(statement, first + 4, tally->bytes_variance);
}

static void bind_list(struct db *db, sqlite3_stmt *statement, int index, const int64_t *values,
		      size_t count)
{
	struct buf text = {0};

	if (!count) {
		sqlite3_bind_null(statement, index);
		return;
	}
	columns_put_list(&text, values, count);
	if (text.failed || sqlite3_bind_text(statement, index, (const char *)text.data,
					     (int)text.size, SQLITE_TRANSIENT) != SQLITE_OK)
		db_out_of_memory(db);
	buf_free(&text);
}

void columns_mib(struct db *db, sqlite3_stmt *statement, int first, struct mib *mib)
{
	int64_t counts[MIB_MAX_BUCKETS];
	size_t buckets;

	*mib = (struct mib){.AllocCount = db_optional(statement, first)};
	if (mib_is_empty(mib))
		return;
	for (int i = 1; i < MIB_FIELD_COUNT; i++)
		mib->field[i] = db_optional(statement, first + i);
	mib->reported_ms = sqlite3_column_int64(statement, first + MIB_FIELD_COUNT + 1);
	if (sqlite3_column_type(statement, first + MIB_FIELD_COUNT) == SQLITE_NULL)
		return;
	buckets =
		columns_list(db_allocated(db, (void *)db_text(statement, first + MIB_FIELD_COUNT)),
			     counts, MIB_MAX_BUCKETS);
	if (!mib_reserve_buckets(mib, buckets))
		db_out_of_memory(db);
	else if (buckets)
		memcpy(mib->histogram, counts, buckets * sizeof counts[0]);
}

void columns_sum(struct db *db, sqlite3_stmt *statement, struct tally *tally, struct mib *mib)
{
	while (db_step(db, statement)) {
		struct tally part = columns_tally(statement, 0);
		struct mib part_mib;

		columns_mib(db, statement, TALLY_COLUMN_COUNT, &part_mib);
		tally_add(tally, &part);
		if (!mib_merge(mib, &part_mib))
			db_out_of_memory(db);
		mib_clear(&part_mib);
	}
}

void columns_bind_stats(struct db *db, sqlite3_stmt *statement, int first,
			const struct stats *stats)
{
	if (!statement)
		return;
	for (int i = 0; i < STATS_FIELD_COUNT; i++)
		db_bind_optional(statement, first + i, stats->field[i]);
	bind_list(db, statement, first + STATS_FIELD_COUNT, stats->by_class, stats->class_count);
}

struct stats columns_stats(sqlite3_stmt *statement, int first)
{
	struct stats stats = {0};

	for (int i = 0; i < STATS_FIELD_COUNT; i++)
		stats.field[i] = db_optional(statement, first + i);
	stats.class_count = columns_list(db_text(statement, first + STATS_FIELD_COUNT),
					 stats.by_class, STATS_CLASS_COUNT);
	return stats;
}
