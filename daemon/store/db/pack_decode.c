/* Reads the rows of a pack, which may be damaged or come from a stranger's file. */
#include "daemon/store/db/pack_digits.h"
#include "daemon/store/db/pack_predictions.h"

/* An integer this close to 2^63 would round up to it as a real. */
#define REAL_ROUNDING 512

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
	uint8_t *digits;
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
	memset(decoding->digits + bytes.size, MARK_ROW_END * 0x11, PADDED_BYTES - PACK_MAX_BYTES);
	for (size_t place = 0; ends < count; place += 2 * sizeof(uint64_t)) {
		uint64_t found = row_ends_in(word_at(decoding->digits, place));

		/* Most words end one row or none, and then no branch depends on which. */
		do {
			int first = __builtin_clzll(found | 1);

			decoding->places[ends + 1] = (uint32_t)(place + (size_t)first / 4 + 1);
			ends += found != 0;
			found &= UINT64_MAX >> 1 >> first;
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
	const uint8_t *digits = decoding->digits;
	uint64_t damage = 0;

	for (; decoding->taken < position && !damage; decoding->taken++)
		for (size_t i = 0, count = decoding->count; i < count; i++)
			numbers[i] = take_number(digits, &decoding->places[i], &damage);
	for (size_t i = 0; position == decoding->width && i < decoding->count; i++)
		damage |= word_at(digits, decoding->places[i]) >> 60 ^ MARK_ROW_END;
	return !damage;
}

static void fill_column(struct decoding *decoding, int column, int64_t value)
{
	size_t offset = pack_offset_of(column);

	for (size_t i = 0, count = decoding->count; i < count; i++)
		memcpy((char *)&decoding->rows[i] + offset, &value, sizeof value);
}

/* Returns false if a value comes out negative or too large. */
static inline bool set_column(struct decoding *decoding, int column, const int64_t *numbers,
			      const int64_t *predictions, bool is_real, bool may_be_unknown)
{
	uint64_t base = (uint64_t)decoding->pack->bases[column].integer, signs = 0;
	char *cells = (char *)decoding->rows + pack_offset_of(column);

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
	const int64_t *numbers = position ? taken : pack_zeros, *predictions;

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
	predictions = pack_predict(column, decoding->rows, decoding->count, space);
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
	uint8_t digits[PADDED_BYTES];
	struct decoding decoding = {
		.pack = pack, .rows = rows, .count = pack->count, .digits = digits};

	if (!read_layout(&decoding) || !find_rows(&decoding) || !read_contexts(&decoding))
		return -1;
	if (contexts)
		keep_wanted(&decoding, contexts);
	for (int column = PACK_FIRST_TALLY; column < pack->columns; column++)
		if (columns >> column & 1 && !read_column(&decoding, column))
			return -1;
	return (ssize_t)decoding.count;
}

bool pack_outline(const struct pack *pack, struct pack_outline *outline)
{
	struct context_row rows[PACK_ROWS];
	struct decoding decoding = {
		.pack = pack, .rows = rows, .count = pack->count, .digits = outline->digits};

	if (pack->count < 2 || pack->count > PACK_ROWS || !read_layout(&decoding) ||
	    !find_rows(&decoding))
		return false;
	memcpy(outline->ends, decoding.places + 1, sizeof outline->ends);
	if (!read_contexts(&decoding))
		return false;
	memcpy(outline->starts, decoding.places, sizeof outline->starts);
	memcpy(outline->positions, decoding.positions, sizeof outline->positions);
	outline->width = decoding.width;
	for (size_t i = 0; i < pack->count; i++) {
		outline->contexts[i] = rows[i].context;
		/* A longer row might not fit into a new pack. */
		if (outline->ends[i] - outline->starts[i] >
		    (PACK_WINDOW_COLUMNS - 1) * (1 + PACK_MAX_DIGITS) + 1)
			return false;
	}
	return true;
}

static ssize_t decode_lone(const struct pack *pack, uint32_t columns, const struct buf *contexts,
			   struct context_row *row)
{
	for (int column = 0; column < pack->columns; column++)
		if (column == PACK_CONTEXT || columns >> column & 1)
			memcpy((char *)row + pack_offset_of(column), &pack->bases[column],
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
