/*
 * Turns rows into a pack, and back. A row stores only how much each column differs from the
 * pack's base for it and from its prediction. docs/database.md describes the format.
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
	PACK_COUNT = PACK_FIRST_TALLY,
	PACK_BYTES,
	PACK_SAMPLES,
	PACK_COUNT_VARIANCE,
	PACK_BYTES_VARIANCE,
	PACK_TIME,
	PACK_FIRST_FIELD,
	PACK_LEVEL_COLUMNS = PACK_FIRST_FIELD,
	PACK_WINDOW_COLUMNS = PACK_FIRST_FIELD + MIB_FIELD_COUNT,
};

#define PACK_COLUMN(field) (PACK_FIRST_FIELD + (int)(offsetof(struct mib, field) / sizeof(int64_t)))

/* Sets of columns, with a bit for each. A set must include what its predictions use. */
#define PACK_ALL UINT32_MAX
#define PACK_TALLIES ((1U << PACK_TIME) - 1)
#define PACK_FIELD(field) (1U << PACK_COLUMN(field))

#define PACK_LAYOUT_PLACES 2
#define PACK_MAX_DIGITS 19
#define PACK_MAX_BYTES (PACK_ROWS * (PACK_WINDOW_COLUMNS * (1 + PACK_MAX_DIGITS) + 1) / 2)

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
	uint8_t digits[PACK_MAX_BYTES + sizeof(uint64_t)];
};

_Static_assert(offsetof(struct context_row, mib) == PACK_TIME * sizeof(int64_t) &&
		       offsetof(struct tally, count_variance) ==
			       (PACK_COUNT_VARIANCE - PACK_FIRST_TALLY) * sizeof(int64_t),
	       "the columns follow the members");

static inline size_t pack_offset_of(int column)
{
	if (column == PACK_TIME)
		return offsetof(struct context_row, mib.reported_ms);
	return (size_t)(column - (column > PACK_TIME)) * sizeof(int64_t);
}

static inline bool pack_column_is_real(int column)
{
	return column == PACK_COUNT_VARIANCE || column == PACK_BYTES_VARIANCE;
}

/* A row with a histogram, a fraction or a negative value needs a pack of its own. */
bool pack_can_share(const struct context_row *row, int columns);

/* The contexts must rise. */
struct pack pack_encode(const struct context_row *rows, size_t count, int columns,
			struct pack_space *space);

/*
 * Puts rows that can share into a stored pack, in place of any with their contexts. It copies the
 * other rows without decoding them. Returns false, and changes nothing, if they need another
 * layout.
 */
bool pack_patch(struct pack *pack, const struct context_row *rows, size_t count,
		struct pack_space *space);

/* The least of `contexts` from `context` on, or UNKNOWN. They rise; NULL stands for all. */
int64_t packs_next_wanted(const struct buf *contexts, int64_t context);

/*
 * Sets these columns of the rows with these contexts; with PACK_ALL, also an empty histogram.
 * Returns the number of rows, or -1 if the pack is damaged.
 */
ssize_t pack_decode(const struct pack *pack, uint32_t columns, const struct buf *contexts,
		    struct context_row rows[PACK_ROWS]);
