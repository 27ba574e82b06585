/* Makes a pack of rows. */
#include "daemon/store/db/pack_digits.h"
#include "daemon/store/db/pack_predictions.h"

/* The spare places keep the columns out of each other's lines in the CPU's cache. */
typedef int64_t column_numbers[PACK_ROWS + 8];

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

/* Sets how much each row differs from its prediction. Returns the least that is known. */
static int64_t take_differences(const struct pack *pack, const struct context_row *rows, int column,
				int64_t numbers[PACK_ROWS])
{
	bool is_real = pack_column_is_real(column), of_mib = needs_mib(column, pack->columns);
	const int64_t *predictions = pack_predict(column, rows, pack->count, numbers);
	size_t offset = pack_offset_of(column), count = pack->count;
	int64_t least = INT64_MAX;

	for (size_t i = 0; i < count; i++) {
		union pack_base cell = cell_at(&rows[i], offset);
		int64_t value = is_real ? (int64_t)cell.real : cell.integer;

		if (value == UNKNOWN || (of_mib && mib_is_empty(&rows[i].mib))) {
			numbers[i] = NO_NUMBER;
			continue;
		}
		numbers[i] = value - predictions[i];
		least = MIN(least, numbers[i]);
	}
	return least;
}

/* Returns whether any number is then not 0. */
static bool subtract_base(int64_t *numbers, size_t count, int64_t base)
{
	int64_t any = 0;

	for (size_t i = 0; i < count; i++)
		any |= numbers[i] -= numbers[i] == NO_NUMBER ? 0 : base;
	return any;
}

/* Sets a known column's base and the rows' numbers. Returns whether any of those is not 0. */
static bool take_column(struct pack *pack, const struct context_row *rows, int column,
			int64_t numbers[PACK_ROWS])
{
	int64_t least = take_differences(pack, rows, column, numbers);

	/* SQL would round a real base twice. A negative one could be taken for UNKNOWN. */
	pack->bases[column].integer = pack_column_is_real(column) ? 0 : MAX(least, 0);
	return subtract_base(numbers, pack->count, pack->bases[column].integer);
}

static bool counts_every_block(const struct context_row *rows, size_t count)
{
	while (count && rows[count - 1].tally.samples == rows[count - 1].tally.count)
		count--;
	return !count;
}

static inline void put_row(struct digit_writer *writer, column_numbers *numbers, size_t width,
			   size_t index)
{
	for (size_t position = 0; position < width; position++)
		/* NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): each position has a column */
		put_number(writer, numbers[position][index]);
	put_half_bytes(writer, MARK_ROW_END, 1);
}

/* Returns the size in bytes. */
static inline size_t finish(struct digit_writer *writer)
{
	if (writer->place % 2)
		put_half_bytes(writer, MARK_ROW_END, 1);
	return writer->place / 2;
}

static void encode_several(struct pack *pack, const struct context_row *rows,
			   struct pack_space *space)
{
	column_numbers numbers[PACK_WINDOW_COLUMNS];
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
	for (size_t i = 0, count = pack->count; i < count; i++)
		put_row(&writer, numbers, width, i);
	pack->digits.size = finish(&writer);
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
		pack.bases[column] = cell_at(rows, pack_offset_of(column));
		if (needs_mib(column, columns) && mib_is_empty(&rows->mib))
			pack.bases[column].integer = UNKNOWN;
	}
	return pack;
}

/* Sets the rows' numbers, by position from 0, if the bases and layout of `like` can hold them. */
static bool fit_rows(const struct pack *like, const size_t *positions,
		     const struct context_row *rows, column_numbers *numbers)
{
	uint32_t unknown = unknown_columns(like, rows);

	for (int column = PACK_FIRST_TALLY; column < like->columns; column++) {
		size_t position = positions[column];
		int64_t unused[PACK_ROWS], *own = position ? numbers[position - 1] : unused;
		int64_t base = like->bases[column].integer, lowest;
		bool fits;

		if (base == UNKNOWN)
			fits = unknown >> column & 1;
		else if (column == PACK_SAMPLES && position && position == positions[PACK_COUNT])
			fits = counts_every_block(rows, like->count);
		else
			fits = base >= 0 &&
			       !__builtin_sub_overflow(take_differences(like, rows, column, own),
						       base, &lowest) &&
			       lowest != NO_NUMBER &&
			       (!subtract_base(own, like->count, base) || position);
		if (!fits)
			return false;
	}
	return true;
}

bool pack_patch(struct pack *pack, const struct context_row *rows, size_t count,
		struct pack_space *space)
{
	struct digit_writer writer = {.bytes = space->digits};
	column_numbers numbers[PACK_WINDOW_COLUMNS];
	struct pack_outline stored;
	struct pack patched = *pack;
	size_t kept = 0, taken = 0, total = 0, context_numbers;
	int64_t first;

	patched.count = count;
	if (!pack_outline(pack, &stored) || !fit_rows(&patched, stored.positions, rows, numbers))
		return false;
	context_numbers = stored.positions[PACK_CONTEXT];
	first = MIN(stored.contexts[0], rows->context);
	for (; kept < pack->count || taken < count; total++) {
		bool is_new = kept == pack->count ||
			      (taken < count && rows[taken].context <= stored.contexts[kept]);
		int64_t context = is_new ? rows[taken].context : stored.contexts[kept];
		int64_t number = context - first - (int64_t)total;

		if (total == PACK_ROWS || (number && !context_numbers))
			return false;
		if (context_numbers)
			put_number(&writer, number);
		if (is_new)
			put_row(&writer, numbers + context_numbers, stored.width - context_numbers,
				taken++);
		else
			copy_half_bytes(&writer, stored.digits, stored.starts[kept],
					stored.ends[kept]);
		kept += kept < pack->count && stored.contexts[kept] == context;
		patched.last_context = context;
	}
	patched.count = total;
	patched.bases[PACK_CONTEXT].integer = first;
	patched.layout.data = memcpy(space->layout, pack->layout.data, pack->layout.size);
	patched.digits = (struct slice){space->digits, finish(&writer)};
	*pack = patched;
	return true;
}
