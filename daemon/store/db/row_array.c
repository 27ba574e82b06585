#include "daemon/store/db/row_array.h"

#include <assert.h>
#include <stdlib.h>

#include "daemon/store/db/columns.h"

#define POINTER_TYPE "row_array"

enum {
	COLUMN_CONTEXT,
#define X(member, ...) COLUMN_##member,
	TALLY_FIELDS(X)
#undef X
	COLUMN_FIRST_FIELD,
	COLUMN_HISTOGRAM = COLUMN_FIRST_FIELD + MIB_FIELD_COUNT,
	COLUMN_REPORTED,
	COLUMN_ARGUMENT,
};

struct row_array_cursor {
	sqlite3_vtab_cursor base;
	const struct row_array *array;
	const struct context_row *row;
};

static int on_connect(sqlite3 *handle, void *argument UNUSED, int argc UNUSED,
		      const char *const *argv UNUSED, sqlite3_vtab **table, char **error UNUSED)
{
	int rc = sqlite3_declare_vtab(handle, "CREATE TABLE row_array (context, " ALLOCATED_COLUMNS
					      ", " MIB_COLUMNS ", argument HIDDEN)");

	if (rc == SQLITE_OK && !(*table = calloc(1, sizeof **table)))
		return SQLITE_NOMEM;
	return rc;
}

static int on_disconnect(sqlite3_vtab *table)
{
	free(table);
	return SQLITE_OK;
}

static int on_plan(sqlite3_vtab *table UNUSED, sqlite3_index_info *plan)
{
	for (int i = 0; i < plan->nConstraint; i++) {
		if (plan->aConstraint[i].iColumn == COLUMN_ARGUMENT &&
		    plan->aConstraint[i].usable) {
			plan->aConstraintUsage[i].argvIndex = 1;
			plan->aConstraintUsage[i].omit = true;
			return SQLITE_OK;
		}
	}
	return SQLITE_CONSTRAINT;
}

static int on_open(sqlite3_vtab *table UNUSED, sqlite3_vtab_cursor **cursor)
{
	struct row_array_cursor *made = calloc(1, sizeof *made);

	*cursor = (sqlite3_vtab_cursor *)made;
	return made ? SQLITE_OK : SQLITE_NOMEM;
}

static int on_close(sqlite3_vtab_cursor *cursor)
{
	free(cursor);
	return SQLITE_OK;
}

static int on_start(sqlite3_vtab_cursor *base, int plan UNUSED, const char *plan_text UNUSED,
		    int argc UNUSED, sqlite3_value **argv)
{
	struct row_array_cursor *cursor = (struct row_array_cursor *)base;

	if (!(cursor->array = sqlite3_value_pointer(argv[0], POINTER_TYPE)))
		return SQLITE_MISUSE;
	cursor->row = cursor->array->rows;
	return SQLITE_OK;
}

static int on_next(sqlite3_vtab_cursor *base)
{
	((struct row_array_cursor *)base)->row++;
	return SQLITE_OK;
}

static int is_at_end(sqlite3_vtab_cursor *base)
{
	const struct row_array_cursor *cursor = (struct row_array_cursor *)base;

	return cursor->row == cursor->array->rows + cursor->array->count;
}

static int put_histogram(sqlite3_context *result, const struct mib *mib)
{
	struct buf text = {0};
	bool failed;

	if (!mib->buckets)
		return SQLITE_OK;
	columns_put_list(&text, mib->histogram, mib->buckets);
	if (!(failed = text.failed))
		sqlite3_result_text(result, (const char *)text.data, (int)text.size,
				    SQLITE_TRANSIENT);
	buf_free(&text);
	return failed ? SQLITE_NOMEM : SQLITE_OK;
}

/* A column that is given no result is NULL. */
static int on_column(sqlite3_vtab_cursor *base, sqlite3_context *result, int column)
{
	const struct row_array_cursor *cursor = (struct row_array_cursor *)base;
	const struct context_row *row = cursor->row;
	int64_t value;

#define RESULT(number, type, of)                   \
	case number:                               \
		sqlite3_result_##type(result, of); \
		break;
#define X(member, type, ...) RESULT(COLUMN_##member, type, row->tally.member)
	switch (column) {
		RESULT(COLUMN_CONTEXT, int64, row->context)
		TALLY_FIELDS(X)
		RESULT(COLUMN_REPORTED, int64, row->mib.reported_ms)
	case COLUMN_HISTOGRAM:
		return put_histogram(result, &row->mib);
	default:
		assert(column < COLUMN_HISTOGRAM);
		if ((value = columns_field(&row->mib, column - COLUMN_FIRST_FIELD)) != UNKNOWN)
			sqlite3_result_int64(result, value);
	}
#undef X
	return SQLITE_OK;
}

void row_array_register(struct db *db)
{
	static const sqlite3_module module = {
		.xConnect = on_connect,
		.xDisconnect = on_disconnect,
		.xBestIndex = on_plan,
		.xOpen = on_open,
		.xClose = on_close,
		.xFilter = on_start,
		.xNext = on_next,
		.xEof = is_at_end,
		.xColumn = on_column,
	};

	if (sqlite3_create_module(db->handle, "row_array", &module, NULL) != SQLITE_OK)
		db_out_of_memory(db);
}

void row_array_bind(sqlite3_stmt *statement, const struct row_array *array)
{
	if (statement)
		sqlite3_bind_pointer(statement, sqlite3_bind_parameter_count(statement),
				     (void *)array, POINTER_TYPE, NULL);
}

void row_array_run(struct db *db, sqlite3_stmt *statement, const struct row_array *array)
{
	row_array_bind(statement, array);
	db_step(db, statement);
}

void row_array_replace_live(struct db *db, int64_t process, const struct context_row *rows,
			    size_t count)
{
	row_array_run(db,
		      db_query(db,
			       "REPLACE INTO live (process, context, " LIVE_COLUMNS ", " MIB_COLUMNS
			       ") SELECT ?1, context, " ALLOCATED_COLUMNS ", " MIB_COLUMNS
			       " FROM row_array(?2)",
			       "i", process),
		      &(struct row_array){.rows = rows, .count = count});
}
