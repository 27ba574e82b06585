#include "daemon/store/db/pack_codec.h"

#include <endian.h>
#include <string.h>

#define UNKNOWN_DIGITS 0xf
#define ROW_SEPARATOR 0xa
/* A word holds 15 digits at any half byte. A wider column is split after these many. */
#define LOW_WIDTH 15
#define LOW_LIMIT 1000000000000000

_Static_assert(offsetof(struct context_row, mib) == PACK_TIME * sizeof(int64_t) &&
		       offsetof(struct tally, count_variance) ==
			       (PACK_COUNT_VARIANCE - PACK_FIRST_TALLY) * sizeof(int64_t),
	       "the columns follow the members");

/* Where a column's digits are, counted in half bytes. */
struct place {
	size_t start, width;
};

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

/* For 0 to 9999, the number that has the same digits in hexadecimal. */
static uint16_t four_digits[10000];

static __attribute__((constructor)) void fill_four_digits(void)
{
	for (unsigned i = 0; i < COUNT_OF(four_digits); i++)
		four_digits[i] = (uint16_t)(i + i / 10 * 6 + i / 100 * 96 + i / 1000 * 1536);
}

static inline uint64_t to_digits(uint64_t value, size_t width)
{
	uint64_t digits = 0;
	size_t done = 0;

	for (; done + 4 < width; done += 4, value /= COUNT_OF(four_digits))
		digits |= (uint64_t)four_digits[value % COUNT_OF(four_digits)] << 4 * done;
	return digits | (uint64_t)four_digits[value] << 4 * done;
}

/* The reverse. It joins neighbours: digits into pairs, pairs into fours, and so on. */
static inline uint64_t from_digits(uint64_t digits)
{
	digits -= (digits >> 4 & 0x0f0f0f0f0f0f0f0f) * (0x10 - 10);
	digits -= (digits >> 8 & 0x00ff00ff00ff00ff) * (0x100 - 100);
	digits -= (digits >> 16 & 0x0000ffff0000ffff) * (0x10000 - 10000);
	return digits - (digits >> 32) * (0x100000000 - 100000000);
}

static inline void put_digits(uint8_t *bytes, size_t start, size_t width, uint64_t digits)
{
	uint64_t word;

	memcpy(&word, bytes + start / 2, sizeof word);
	word |= htobe64(digits << (64 - 4 * (width + start % 2)));
	memcpy(bytes + start / 2, &word, sizeof word);
}

static inline uint64_t digits_at(struct slice bytes, size_t start, size_t width)
{
	uint64_t word = 0;

	if (LIKELY(start / 2 + sizeof word <= bytes.size))
		memcpy(&word, bytes.data + start / 2, sizeof word);
	else
		memcpy(&word, bytes.data + start / 2, bytes.size - start / 2);
	return be64toh(word) << 4 * (start % 2) >> (64 - 4 * width);
}

static void take_column(const struct pack *pack, const struct context_row *rows, int column,
			int64_t values[PACK_ROWS])
{
	bool is_real = pack_column_is_real(column), of_mib = needs_mib(column, pack->columns);
	size_t offset = offset_of(column);

	for (size_t i = 0; i < pack->count; i++) {
		union pack_base cell = cell_at(&rows[i], offset);

		if (is_real)
			values[i] = (int64_t)cell.real;
		else
			values[i] = of_mib && mib_is_empty(&rows[i].mib) ? UNKNOWN : cell.integer;
	}
}

/* Sets the column's base, and returns its width. */
static size_t measure(struct pack *pack, int column, const int64_t *values)
{
	uint64_t least = UINT64_MAX;
	int64_t most = UNKNOWN, signs = 0;
	size_t width = 0;

	/* UNKNOWN is the largest value as unsigned, and the smallest as signed. */
	for (size_t i = 0; i < pack->count; i++) {
		least = MIN(least, (uint64_t)values[i]);
		most = MAX(most, values[i]);
		signs |= values[i];
	}
	/* SQL adds to a real base as reals, which would round twice. */
	if (pack_column_is_real(column) && least != (uint64_t)most)
		least = 0;
	if (pack_column_is_real(column))
		pack->bases[column].real = (double)least;
	else
		pack->bases[column].integer = (int64_t)least;
	for (uint64_t range = (uint64_t)most - least; range; range /= 10)
		width++;
	return !width && signs < 0 && most != UNKNOWN ? 1 : width;
}

static void put_column(const struct pack *pack, int column, const int64_t *values,
		       struct place place, size_t stride, uint8_t *bytes)
{
	int64_t base = pack_column_is_real(column) ? 0 : pack->bases[column].integer;
	size_t low = MIN(place.width, LOW_WIDTH), high = place.width - low;

	for (size_t i = 0, at = place.start; i < pack->count; i++, at += stride) {
		uint64_t difference = values[i] == UNKNOWN ? 0 : (uint64_t)(values[i] - base);

		if (high) {
			put_digits(bytes, at, high, to_digits(difference / LOW_LIMIT, high));
			difference %= LOW_LIMIT;
		}
		put_digits(bytes, at + high, low,
			   values[i] == UNKNOWN ? UNKNOWN_DIGITS : to_digits(difference, low));
	}
}

static void put_number(uint8_t *text, size_t places, size_t number)
{
	for (; places--; number /= 10)
		text[places] = (uint8_t)('0' + number % 10);
}

static void encode_several(struct pack *pack, const struct context_row *rows,
			   struct pack_space *space)
{
	int64_t values[PACK_WINDOW_COLUMNS][PACK_ROWS];
	struct place places[PACK_WINDOW_COLUMNS];
	size_t stride = 0;

	for (int column = 0; column < pack->columns; column++) {
		uint8_t *entry = space->layout + pack->layout.size;

		take_column(pack, rows, column, values[column]);
		places[column] = (struct place){stride, measure(pack, column, values[column])};
		put_number(entry, PACK_START_PLACES, stride + 1);
		put_number(entry + PACK_START_PLACES, PACK_WIDTH_PLACES, places[column].width);
		pack->layout.size += PACK_LAYOUT_PLACES;
		stride += places[column].width;
	}
	stride++;
	pack->digits.size = pack->count * stride / 2;
	memset(space->digits, 0, pack->digits.size + sizeof(uint64_t));
	for (size_t i = 1; i < pack->count; i++)
		put_digits(space->digits, i * stride - 1, 1, ROW_SEPARATOR);
	for (int column = 0; column < pack->columns; column++)
		if (places[column].width)
			put_column(pack, column, values[column], places[column], stride,
				   space->digits);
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

static size_t number_at(const uint8_t *text, size_t places)
{
	size_t number = 0;

	for (size_t i = 0; i < places; i++)
		number = 10 * number + (uint8_t)(text[i] - '0');
	return number;
}

/* Returns the digits from one row to the next, or 0 if the layout does not fit the pack. */
static size_t read_layout(const struct pack *pack, struct place places[PACK_WINDOW_COLUMNS])
{
	size_t stride = 0;

	if (pack->layout.size != (pack->count > 1 ? (size_t)pack->columns * PACK_LAYOUT_PLACES : 0))
		return 0;
	for (size_t column = 0; column < pack->layout.size / PACK_LAYOUT_PLACES; column++) {
		const uint8_t *entry = pack->layout.data + column * PACK_LAYOUT_PLACES;

		places[column] = (struct place){
			stride, number_at(entry + PACK_START_PLACES, PACK_WIDTH_PLACES)};
		if (number_at(entry, PACK_START_PLACES) != stride + 1 ||
		    places[column].width > PACK_MAX_WIDTH)
			return 0;
		stride += places[column].width;
	}
	stride++;
	return pack->digits.size == pack->count * stride / 2 ? stride : 0;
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

/* The rows that are being decoded, and the first digit of each. */
struct decoding {
	const struct pack *pack;
	struct context_row *rows;
	size_t count, starts[PACK_ROWS];
};

static bool read_column(const struct decoding *decoding, int column, struct place place)
{
	const struct slice bytes = decoding->pack->digits;
	bool is_real = pack_column_is_real(column);
	bool may_be_unknown = decoding->pack->columns == PACK_WINDOW_COLUMNS && column >= PACK_TIME;
	size_t count = decoding->count, low = MIN(place.width, LOW_WIDTH), high = place.width - low;
	union pack_base base = decoding->pack->bases[column], cell = base;
	char *cells = (char *)decoding->rows + offset_of(column);
	uint64_t signs = low ? (uint64_t)base.integer : 0;

	for (size_t i = 0; i < count; i++) {
		if (low) {
			size_t at = decoding->starts[i] + place.start;
			uint64_t digits = digits_at(bytes, at + high, low),
				 value = from_digits(digits);

			if (high)
				value += from_digits(digits_at(bytes, at, high)) * LOW_LIMIT;
			signs |= value;
			if (is_real)
				cell.real = base.real + (double)(int64_t)value;
			else if (may_be_unknown && digits == UNKNOWN_DIGITS)
				cell.integer = UNKNOWN;
			else
				signs |=
					(uint64_t)(cell.integer = (int64_t)((uint64_t)base.integer +
									    value));
		}
		memcpy(cells + i * sizeof *decoding->rows, &cell, sizeof cell);
	}
	return signs <= INT64_MAX;
}

static bool read_contexts(struct decoding *decoding, struct place place, size_t stride)
{
	const struct context_row *rows = decoding->rows;
	bool is_sound;

	for (size_t i = 0; i < decoding->count; i++)
		decoding->starts[i] = i * stride;
	is_sound = read_column(decoding, PACK_CONTEXT, place);
	for (size_t i = 1; i < decoding->count; i++)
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
			decoding->starts[kept++] = decoding->starts[i];
		}
	}
	decoding->count = kept;
}

ssize_t pack_decode(const struct pack *pack, uint32_t columns, const struct buf *contexts,
		    struct context_row rows[PACK_ROWS])
{
	struct decoding decoding = {.pack = pack, .rows = rows, .count = pack->count};
	struct place places[PACK_WINDOW_COLUMNS] = {{0}};
	size_t stride;

	if (pack->count < 1 || pack->count > PACK_ROWS || !(stride = read_layout(pack, places)) ||
	    !read_contexts(&decoding, places[PACK_CONTEXT], stride))
		return -1;
	if (contexts)
		keep_wanted(&decoding, contexts);
	for (int column = PACK_FIRST_TALLY; column < pack->columns; column++)
		if (columns >> column & 1 && !read_column(&decoding, column, places[column]))
			return -1;
	for (size_t i = 0; columns == PACK_ALL && i < decoding.count; i++) {
		if (pack->columns == PACK_WINDOW_COLUMNS && mib_is_empty(&rows[i].mib))
			rows[i].mib = (struct mib){0};
		rows[i].mib.histogram = NULL;
		rows[i].mib.buckets = 0;
	}
	return (ssize_t)decoding.count;
}
