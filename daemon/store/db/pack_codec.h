/*
 * Turns rows into a pack, and back. Each column has a base, and takes as many decimal digits in
 * every row as its largest difference from that base needs. The digits are decimal, two to a byte,
 * so that plain SQL can read them with hex() and CAST. docs/database.md describes the format.
 */
#pragma once

#include <sys/types.h>

#include "proto/base/buf.h"
#include "proto/base/cursor.h"
#include "proto/model/record.h"

#define PACK_ROWS 256

/* In a level, `mib` has only `reported_ms`, which is when the level changed. */
struct context_row {
	int64_t context;
	struct tally tally;
	struct mib mib;
};

enum {
	PACK_CONTEXT,
	PACK_FIRST_TALLY,
	PACK_COUNT_VARIANCE = PACK_FIRST_TALLY + 3,
	PACK_BYTES_VARIANCE,
	PACK_TIME,
	PACK_FIRST_FIELD,
	PACK_LEVEL_COLUMNS = PACK_FIRST_FIELD,
	PACK_WINDOW_COLUMNS = PACK_FIRST_FIELD + MIB_FIELD_COUNT,
};

/* Sets of columns, with a bit for each. */
#define PACK_ALL UINT32_MAX
#define PACK_TALLIES ((1U << PACK_TIME) - 1)
#define PACK_FIELD(name) (1U << (PACK_FIRST_FIELD + offsetof(struct mib, name) / sizeof(int64_t)))

#define PACK_START_PLACES 3
#define PACK_WIDTH_PLACES 2
#define PACK_LAYOUT_PLACES (PACK_START_PLACES + PACK_WIDTH_PLACES)
#define PACK_MAX_WIDTH 19

struct pack {
	int columns;
	size_t count;
	int64_t last_context;
	union pack_base {
		int64_t integer; /* UNKNOWN if no row knows the column */
		double real;
	} bases[PACK_WINDOW_COLUMNS];
	struct slice layout, digits;
};

/* Holds the layout and the digits of a pack that was just made. Digits are written in words. */
struct pack_space {
	uint8_t layout[PACK_WINDOW_COLUMNS * PACK_LAYOUT_PLACES];
	uint8_t digits[PACK_ROWS * (PACK_WINDOW_COLUMNS * PACK_MAX_WIDTH + 1) / 2 +
		       sizeof(uint64_t)];
};

static inline bool pack_column_is_real(int column)
{
	return column == PACK_COUNT_VARIANCE || column == PACK_BYTES_VARIANCE;
}

/* A row with a histogram, a fraction or a negative value needs a pack of its own. */
bool pack_can_share(const struct context_row *row, int columns);

/* The contexts must rise. */
struct pack pack_encode(const struct context_row *rows, size_t count, int columns,
			struct pack_space *space);

/* The least of `contexts` from `context` on, or UNKNOWN. They rise; NULL stands for all. */
int64_t packs_next_wanted(const struct buf *contexts, int64_t context);

/*
 * Sets these columns of the rows with these contexts; with PACK_ALL, also an empty histogram.
 * Returns the number of rows, or -1 if the pack is damaged.
 */
ssize_t pack_decode(const struct pack *pack, uint32_t columns, const struct buf *contexts,
		    struct context_row rows[PACK_ROWS]);
