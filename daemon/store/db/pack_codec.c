#include "daemon/store/db/pack_codec.h"

#include "daemon/store/db/pack_digits.h"
#include "daemon/store/db/pack_predictions.h"

/* An integer this close to 2^63 would round up to it as a real. */
#define REAL_ROUNDING 512

static const int64_t zeros[PACK_ROWS];

_Static_assert(offsetof(struct context_row, mib) == PACK_TIME * sizeof(int64_t) &&
		       offsetof(struct tally, count_variance) ==
			       (PACK_COUNT_VARIANCE - PACK_FIRST_TALLY) * sizeof(int64_t),
	       "the columns follow the members");

static size_t offset_of(int column)
{
	if (column == PACK_TIME)
		return offsetof(struct context_row, mib.reported_ms);
	return (size_t)(column - (column > PACK_TIME)) * sizeof(int64_t);
}

static inline union pack_base cell_at(const struct context_row *row, size_t offset)
{
	union pack_base cell;

	memcpy(&cell, (const char *)row + offset, sizeof cell);
	return cell;
}

/* An empty MIB has a count of 0, and nothing else of it is known. */
static bool needs_mib(int column, int columns)
{
	return columns == PACK_WINDOW_COLUMNS && column >= PACK_TIME && column != PACK_FIRST_FIELD;
}

static bool is_whole(double value)
{
	return value >= 0 && value < 0x1p63 && (double)(int64_t)value == value;
}

bool pack_can_share(const struct context_row *row, int columns)
{
	const struct tally *tally = &row->tally;
	int64_t signs =
		row->context | tally->count | tally->bytes | tally->samples | row->mib.reported_ms;
	bool is_below_unknown = false;

	for (int i = 0; i < columns - PACK_FIRST_FIELD; i++)
		is_below_unknown |= row->mib.field[i] < UNKNOWN;
	return signs >= 0 && !is_below_unknown && !row->mib.buckets &&
	       is_whole(tally->count_variance) && is_whole(tally->bytes_variance);
}

/* `space` has room for `count` of them. */
static const int64_t *predictions_for(int column, const struct context_row *rows, size_t count,
				      int64_t *space)
{
	const struct context_row *row = rows;

	switch (column) {
#define X(predicted, formula, sql)                        \
	case predicted:                                   \
		for (size_t i = 0; i < count; i++, row++) \
			space[i] = formula;               \
		return space;
		PACK_PREDICTIONS(X)
#undef X
	default:
		return zeros;
	}
}

/* The columns that no row knows. Testing all fields of a row at once is far quicker. */
static uint32_t unknown_columns(const struct pack *pack, const struct context_row *rows)
{
	int64_t common[MIB_FIELD_COUNT];
	uint32_t columns = 0;
	bool has_mibs = false;

	if (pack->columns == PACK_LEVEL_COLUMNS)
		return 0;
	memset(common, UNKNOWN, sizeof common);
	for (const struct context_row *row = rows; row < rows + pack->count; row++) {
		has_mibs |= !mib_is_empty(&row->mib);
		common[0] &= row->mib.AllocCount;
		for (int i = 1; i < MIB_FIELD_COUNT && !mib_is_empty(&row->mib); i++)
			common[i] &= row->mib.field[i];
	}
	for (int i = 0; i < MIB_FIELD_COUNT; i++)
		columns |= (uint32_t)(common[i] == UNKNOWN) << (PACK_FIRST_FIELD + i);
	return columns | (uint32_t)!has_mibs << PACK_TIME;
}

/* Sets a known column's base and the rows' numbers. Returns whether any of those is not 0. */
static bool take_column(struct pack *pack, const struct context_row *rows, int column,
			int64_t numbers[PACK_ROWS])
{
	bool is_real = pack_column_is_real(column), of_mib = needs_mib(column, pack->columns);
	const int64_t *predictions = predictions_for(column, rows, pack->count, numbers);
	size_t offset = offset_of(column), count = pack->count;
	int64_t least = INT64_MAX, base, any = 0;

	for (size_t i = 0; i < count; i++) {
		union pack_base cell = cell_at(&rows[i], offset);
		int64_t value = is_real ? (int64_t)cell.real : cell.integer;

		if (value == UNKNOWN || (of_mib && mib_is_empty(&rows[i].mib))) {
			any = numbers[i] = NO_NUMBER;
			continue;
		}
		any |= numbers[i] = value - predictions[i];
		least = MIN(least, numbers[i]);
	}
	/* SQL would round a real base twice. A negative one could be taken for UNKNOWN. */
	pack->bases[column].integer = base = is_real ? 0 : MAX(least, 0);
	if (!base)
		return any;
	any = 0;
	for (size_t i = 0; i < count; i++)
		any |= numbers[i] -= numbers[i] == NO_NUMBER ? 0 : base;
	return any;
}

static bool counts_every_block(const struct context_row *rows, size_t count)
{
	while (count && rows[count - 1].tally.samples == rows[count - 1].tally.count)
		count--;
	return !count;
}

static void encode_several(struct pack *pack, const struct context_row *rows,
			   struct pack_space *space)
{
	/* The spare places keep the columns from competing for the same lines of the CPU's cache.
	 */
	int64_t numbers[PACK_WINDOW_COLUMNS][PACK_ROWS + 8];
	struct digit_writer writer = {.bytes = space->digits};
	uint32_t unknown = unknown_columns(pack, rows);
	size_t width = 0, positions[PACK_WINDOW_COLUMNS] = {0};

	for (int column = 0; column < pack->columns; column++) {
		if (unknown >> column & 1) {
			pack->bases[column].integer = UNKNOWN;
		} else if (column == PACK_SAMPLES && counts_every_block(rows, pack->count)) {
			pack->bases[column] = pack->bases[PACK_COUNT];
			positions[column] = positions[PACK_COUNT];
		} else if (take_column(pack, rows, column, numbers[width])) {
			positions[column] = ++width;
		}
		space->layout[pack->layout.size++] = (uint8_t)('0' + positions[column] / 10);
		space->layout[pack->layout.size++] = (uint8_t)('0' + positions[column] % 10);
	}
	for (size_t i = 0, count = pack->count; i < count; i++) {
		for (size_t position = 0; position < width; position++)
			put_number(&writer, numbers[position][i]);
		put_half_bytes(&writer, MARK_ROW_END, 1);
	}
	if (writer.place % 2)
		put_half_bytes(&writer, MARK_ROW_END, 1);
	pack->digits.size = writer.place / 2;
}

struct pack pack_encode(const struct context_row *rows, size_t count, int columns,
			struct pack_space *space)
{
	struct pack pack = {columns, count, rows[count - 1].context, .layout = {space->layout, 0},
			    .digits = {space->digits, 0}};

	if (count > 1) {
		encode_several(&pack, rows, space);
		return pack;
	}
	for (int column = 0; column < columns; column++) {
		pack.bases[column] = cell_at(rows, offset_of(column));
		if (needs_mib(column, columns) && mib_is_empty(&rows->mib))
			pack.bases[column].integer = UNKNOWN;
	}
	return pack;
}

int64_t packs_next_wanted(const struct buf *contexts, int64_t context)
{
	size_t low = 0, high;
	const int64_t *wanted;

	if (!contexts)
		return context;
	wanted = BUF_ITEMS(contexts, int64_t);
	high = BUF_COUNT(contexts, int64_t);
	while (low < high) {
		size_t middle = (low + high) / 2;

		if (wanted[middle] < context)
			low = middle + 1;
		else
			high = middle;
	}
	return low < BUF_COUNT(contexts, int64_t) ? wanted[low] : UNKNOWN;
}

struct decoding {
	const struct pack *pack;
	size_t positions[PACK_WINDOW_COLUMNS]; /* of each column's number in a row, from 1; or 0 */
	size_t width, taken;		       /* how many numbers a row has, and have been read */

	/* The rows that are wanted, and the place of the next mark in each. */
	struct context_row *rows;
	size_t count;
	uint32_t places[PACK_ROWS + 2];

	/* A copy that is filled up with row ends, so that reading needs no checks of bounds. */
	uint8_t digits[PACK_MAX_BYTES + 3 * sizeof(uint64_t)];
};

static bool repeats_count(const struct decoding *decoding, size_t column)
{
	const union pack_base *bases = decoding->pack->bases;

	return column == PACK_SAMPLES && bases[column].integer == bases[PACK_COUNT].integer &&
	       decoding->positions[column] == decoding->positions[PACK_COUNT];
}

static bool read_layout(struct decoding *decoding)
{
	const struct pack *pack = decoding->pack;

	if (pack->layout.size != (size_t)pack->columns * PACK_LAYOUT_PLACES)
		return false;
	decoding->width = decoding->taken = 0;
	for (size_t column = 0; column < (size_t)pack->columns; column++) {
		const uint8_t *entry = pack->layout.data + column * PACK_LAYOUT_PLACES;
		size_t position =
			10 * (size_t)(uint8_t)(entry[0] - '0') + (uint8_t)(entry[1] - '0');

		if ((decoding->positions[column] = position) && !repeats_count(decoding, column) &&
		    position != ++decoding->width)
			return false;
	}
	return true;
}

static bool find_rows(struct decoding *decoding)
{
	struct slice bytes = decoding->pack->digits;
	size_t count = decoding->count, ends = 0;

	if (!bytes.size || bytes.size > PACK_MAX_BYTES)
		return false;
	memcpy(decoding->digits, bytes.data, bytes.size);
	memset(decoding->digits + bytes.size, MARK_ROW_END * 0x11, 3 * sizeof(uint64_t));
	decoding->places[0] = 0;
	for (size_t place = 0; ends < count; place += 2 * sizeof(uint64_t)) {
		uint64_t found = row_ends_in(word_at(decoding->digits, place));

		/* Most words end one row or none, and then no branch depends on which. */
		do {
			int first = __builtin_clzll(found | 1);

			decoding->places[ends + 1] = (uint32_t)(place + (size_t)first / 4 + 1);
			ends += found != 0;
			found &= INT64_MAX >> first;
		} while (UNLIKELY(found) && ends < count);
		if (place > 2 * bytes.size)
			return false;
	}
	/* One more mark may fill the last byte. */
	return (decoding->places[count] + 1) / 2 == bytes.size;
}

/* Reads the rows' numbers at this position, after passing over any before it. */
static bool take_numbers(struct decoding *decoding, size_t position, int64_t numbers[PACK_ROWS])
{
	uint64_t damage = 0;

	for (; decoding->taken < position && !damage; decoding->taken++)
		for (size_t i = 0, count = decoding->count; i < count; i++)
			numbers[i] = take_number(decoding->digits, &decoding->places[i], &damage);
	for (size_t i = 0; position == decoding->width && i < decoding->count; i++)
		damage |= word_at(decoding->digits, decoding->places[i]) >> 60 ^ MARK_ROW_END;
	return !damage;
}

static void fill_column(struct decoding *decoding, int column, int64_t value)
{
	size_t offset = offset_of(column);

	for (size_t i = 0, count = decoding->count; i < count; i++)
		memcpy((char *)&decoding->rows[i] + offset, &value, sizeof value);
}

/* Returns false if a value comes out negative or too large. */
static inline bool set_column(struct decoding *decoding, int column, const int64_t *numbers,
			      const int64_t *predictions, bool is_real, bool may_be_unknown)
{
	uint64_t base = (uint64_t)decoding->pack->bases[column].integer, signs = 0;
	char *cells = (char *)decoding->rows + offset_of(column);

	for (size_t i = 0, count = decoding->count; i < count; i++) {
		uint64_t value = base + (uint64_t)numbers[i] + (uint64_t)predictions[i];
		uint64_t unknown = may_be_unknown && numbers[i] == NO_NUMBER ? UINT64_MAX : 0;
		union pack_base cell = {.integer = (int64_t)(value | unknown)};

		signs |= is_real ? value | (value + REAL_ROUNDING) : value & ~unknown;
		if (is_real)
			cell.real = (double)cell.integer;
		memcpy(cells + i * sizeof *decoding->rows, &cell, sizeof cell);
	}
	return signs <= INT64_MAX;
}

/* Whether this is a variance of 0 throughout, which needs no prediction. */
static bool is_exact(const struct decoding *decoding, int column)
{
	return pack_column_is_real(column) && repeats_count(decoding, PACK_SAMPLES) &&
	       !decoding->positions[PACK_COUNT_VARIANCE] && !decoding->positions[column];
}

static bool read_column(struct decoding *decoding, int column)
{
	size_t position = decoding->positions[column];
	int64_t taken[PACK_ROWS], space[PACK_ROWS], base = decoding->pack->bases[column].integer;
	bool may_be_unknown = decoding->pack->columns == PACK_WINDOW_COLUMNS && column >= PACK_TIME;
	const int64_t *numbers = position ? taken : zeros, *predictions;

	if (base == UNKNOWN) {
		fill_column(decoding, column, UNKNOWN);
		return may_be_unknown && !position;
	}
	if (repeats_count(decoding, (size_t)column)) {
		for (size_t i = 0, count = decoding->count; i < count; i++)
			decoding->rows[i].tally.samples = decoding->rows[i].tally.count;
		return true;
	}
	if (is_exact(decoding, column)) {
		fill_column(decoding, column, 0);
		return !base;
	}
	if (position && !take_numbers(decoding, position, taken))
		return false;
	predictions = predictions_for(column, decoding->rows, decoding->count, space);
	if (pack_column_is_real(column))
		return !base && set_column(decoding, column, numbers, predictions, true, false);
	return set_column(decoding, column, numbers, predictions, false,
			  may_be_unknown && position);
}

static bool read_contexts(struct decoding *decoding)
{
	const struct context_row *rows = decoding->rows;
	bool is_sound = read_column(decoding, PACK_CONTEXT);

	for (size_t i = 1; decoding->positions[PACK_CONTEXT] && i < decoding->count; i++)
		is_sound &= rows[i - 1].context < rows[i].context;
	return is_sound && rows[decoding->count - 1].context == decoding->pack->last_context;
}

static void keep_wanted(struct decoding *decoding, const struct buf *contexts)
{
	int64_t wanted = 0;
	size_t kept = 0;

	for (size_t i = 0; i < decoding->count && wanted != UNKNOWN; i++) {
		int64_t context = decoding->rows[i].context;

		if (wanted < context || !i)
			wanted = packs_next_wanted(contexts, context);
		if (wanted == context) {
			decoding->rows[kept].context = context;
			decoding->places[kept++] = decoding->places[i];
		}
	}
	decoding->count = kept;
}

static ssize_t decode_several(const struct pack *pack, uint32_t columns, const struct buf *contexts,
			      struct context_row *rows)
{
	struct decoding decoding;

	decoding.pack = pack;
	decoding.rows = rows;
	decoding.count = pack->count;
	if (!read_layout(&decoding) || !find_rows(&decoding) || !read_contexts(&decoding))
		return -1;
	if (contexts)
		keep_wanted(&decoding, contexts);
	for (int column = PACK_FIRST_TALLY; column < pack->columns; column++)
		if (columns >> column & 1 && !read_column(&decoding, column))
			return -1;
	return (ssize_t)decoding.count;
}

static ssize_t decode_lone(const struct pack *pack, uint32_t columns, const struct buf *contexts,
			   struct context_row *row)
{
	for (int column = 0; column < pack->columns; column++)
		if (column == PACK_CONTEXT || columns >> column & 1)
			memcpy((char *)row + offset_of(column), &pack->bases[column],
			       sizeof *pack->bases);
	if (pack->layout.size || pack->digits.size || row->context != pack->last_context)
		return -1;
	return packs_next_wanted(contexts, row->context) == row->context;
}

ssize_t pack_decode(const struct pack *pack, uint32_t columns, const struct buf *contexts,
		    struct context_row rows[PACK_ROWS])
{
	ssize_t count;

	if (pack->count < 1 || pack->count > PACK_ROWS)
		return -1;
	count = (pack->count == 1 ? decode_lone : decode_several)(pack, columns, contexts, rows);
	for (ssize_t i = 0; columns == PACK_ALL && i < count; i++) {
		if (pack->columns == PACK_WINDOW_COLUMNS && mib_is_empty(&rows[i].mib))
			rows[i].mib = (struct mib){0};
		rows[i].mib.histogram = NULL;
		rows[i].mib.buckets = 0;
	}
	return count;
}
