#include "daemon/store/db/columns.h"

#include <inttypes.h>
#include <stdlib.h>

void columns_put_list(struct buf *out, const int64_t *values, size_t count)
{
	buf_put_byte(out, '[');
	/* Each new stack is such a list, and printf would take a tenth of the writer's time. */
	for (size_t i = 0; i < count; i++) {
		uint64_t rest = values[i] < 0 ? -(uint64_t)values[i] : (uint64_t)values[i];
		char text[24], *end = text + sizeof text, *start = end;

		do
			*--start = (char)('0' + rest % 10);
		while (rest /= 10);
		if (values[i] < 0)
			*--start = '-';
		if (i)
			*--start = ',';
		buf_put(out, start, (size_t)(end - start));
	}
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

void columns_bind(sqlite3_stmt *statement, int first, struct fields fields, const void *object)
{
	for (const struct field *field = fields.all; statement && field < fields.all + fields.count;
	     field++) {
		if (field_is_text(field))
			sqlite3_bind_text(statement, first++, *field_text(field, object), -1,
					  SQLITE_STATIC);
		else if (field->type == FIELD_STATE)
			sqlite3_bind_text(statement, first++,
					  process_state_names[*field_number(field, object)], -1,
					  SQLITE_STATIC);
		else
			db_bind_optional(statement, first++, *field_number(field, object));
	}
}

bool columns_read(struct db *db, sqlite3_stmt *statement, int first, struct fields fields,
		  void *object)
{
	for (const struct field *field = fields.all; field < fields.all + fields.count;
	     field++, first++) {
		if (field->type == FIELD_STATE)
			*field_number(field, object) = process_state_named(
				db_allocated(db, (void *)db_text(statement, first)));
		else if (!field_is_text(field))
			*field_number(field, object) = db_optional(statement, first);
		else if (sqlite3_column_type(statement, first) == SQLITE_NULL)
			*field_text(field, object) = NULL;
		else
			*field_text(field, object) =
				db_allocated(db, (void *)db_text(statement, first));
	}
	return !db->error;
}

bool columns_process(struct db *db, sqlite3_stmt *statement, int first, struct process *process)
{
	const void *token = db_allocated(db, (void *)sqlite3_column_blob(statement, first));

	if (token)
		memcpy(process->token, token,
		       MIN((size_t)sqlite3_column_bytes(statement, first), sizeof process->token));
	return columns_read(db, statement, first + 1, process_fields, process);
}

struct tally columns_tally(sqlite3_stmt *statement, int first)
{
	struct tally tally;

#define X(member, type, ...) tally.member = sqlite3_column_##type(statement, first++);
	TALLY_FIELDS(X)
#undef X
	return tally;
}

void columns_bind_tally(sqlite3_stmt *statement, int first, const struct tally *tally)
{
	if (!statement)
		return;
#define X(member, type, ...) sqlite3_bind_##type(statement, first++, tally->member);
	TALLY_FIELDS(X)
#undef X
}

void columns_bind_list(struct db *db, sqlite3_stmt *statement, int index, const int64_t *values,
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
	columns_bind_list(db, statement, first + STATS_FIELD_COUNT, stats->by_class,
			  stats->class_count);
}

struct residency columns_residency(sqlite3_stmt *statement, int first)
{
	const char *title = db_text(statement, first + RESIDENCY_FIELD_COUNT);
	struct residency residency;

	for (int i = 0; i < RESIDENCY_FIELD_COUNT; i++)
		residency.field[i] = db_optional(statement, first + i);
	residency_set_title(&residency, slice_of_text(title ? title : ""));
	return residency;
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
