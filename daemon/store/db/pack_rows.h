/* One pack as a row of its table. Private to packs_read.c and packs_write.c. */
#pragma once

#include "daemon/store/db/columns.h"
#include "daemon/store/db/packs.h"

#define WINDOW_BASES \
	"context, " ALLOCATED_COLUMNS ", reported_ms, " FIELD_TEXT_OF(MIB_FIELDS(AS_MIB_NAME))
#define LEVEL_BASES "context, " LIVE_COLUMNS ", changed_ms"
#define PACK_HEAD "rowid, resolution, start_ms, last_context, row_count, layout, digits"

/* The positions in what SELECT_PACKS selects. */
enum {
	AT_ROWID,
	AT_RESOLUTION,
	AT_START,
	AT_LAST,
	AT_COUNT,
	AT_LAYOUT,
	AT_DIGITS,
	AT_BASES
};
#define AT_HISTOGRAM (AT_BASES + PACK_WINDOW_COLUMNS)

/* A statement for each table. `rest` gets the table's name and its owner's column. */
#define SELECT_PACKS(rest)                                                                  \
	{                                                                                   \
		[PACKS_OF_WINDOWS] = "SELECT " PACK_HEAD ", " WINDOW_BASES                  \
				     ", histogram" rest("window_packs", "series"),          \
		[PACKS_OF_LEVELS] =                                                         \
			"SELECT " PACK_HEAD ", " LEVEL_BASES rest("level_packs", "process") \
	}

struct unpacked {
	size_t count;
	struct context_row rows[PACK_ROWS];
	int64_t histogram[MIB_MAX_BUCKETS]; /* the first row may point here */
};

static inline int pack_columns_of(enum pack_table table)
{
	return table == PACKS_OF_WINDOWS ? PACK_WINDOW_COLUMNS : PACK_LEVEL_COLUMNS;
}

/* It has the bases of these columns, and borrows the statement's bytes. */
struct pack pack_rows_selected(enum pack_table table, sqlite3_stmt *row, uint32_t columns);

/* After an error, `out` has no rows. */
void pack_rows_read(struct db *db, enum pack_table table, sqlite3_stmt *row, uint32_t columns,
		    const struct buf *contexts, struct unpacked *out);
