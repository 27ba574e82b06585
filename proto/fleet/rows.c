#include "proto/fleet/rows.h"

#include <stdlib.h>

#include "proto/base/coder.h"
#include "proto/base/units.h"

#define MAX_VARIANCE 1e100

/* New columns go last. */
enum {
	KIND,
	OWNER,
	START,
	CONTEXT,
	TIME,
	COUNT,
	BYTES,
	SAMPLES,
	COUNT_VARIANCE,
	BYTES_VARIANCE,
	REPORTED,
	BUCKET_COUNT,
	BUCKETS,
	FIRST_FIELD,
	COLUMN_COUNT = FIRST_FIELD + MIB_FIELD_COUNT,
};

#define COLUMN_OF(name) (FIRST_FIELD + offsetof(struct mib, name) / sizeof(int64_t))

/*
 * Codes a value as its difference from `guess`, in zigzag form. Reading fails if the result is out
 * of bounds.
 */
static int64_t code_near(struct coder *coder, int64_t value, int64_t guess, int64_t least,
			 int64_t most)
{
	uint64_t distance = (uint64_t)value - (uint64_t)guess;
	uint64_t bits = code_bits(coder, distance << 1 ^ -(distance >> 63));

	value = (int64_t)((uint64_t)guess + (bits >> 1 ^ -(bits & 1)));
	if (value >= least && value <= most)
		return value;
	cursor_fail(&coder->in);
	return least;
}

/* 0 if it equals `guess`; else the value plus 2, so that 1 is UNKNOWN. */
static int64_t code_likely(struct coder *coder, int64_t value, int64_t guess)
{
	uint64_t bits = code_bits(coder, value == guess ? 0 : (uint64_t)value + 2);

	return !bits ? guess : bits == 1 ? UNKNOWN : saturate(bits - 2);
}

/* Twice its value if that is whole, as it nearly always is; else twice its bits, plus 1. */
double code_variance(struct coder *coder, double value)
{
	uint64_t bits;

	memcpy(&bits, &value, sizeof bits);
	bits = code_bits(coder, value < 0x1p63 && (double)(uint64_t)value == value
					? (uint64_t)value << 1
					: bits << 1 | 1);
	if (!(bits & 1))
		return (double)(bits >> 1);
	bits >>= 1;
	memcpy(&value, &bits, sizeof value);
	return value <= MAX_VARIANCE ? value : MAX_VARIANCE;
}

static void code_key(struct coder *columns, struct delta_key *key, const struct delta_key *previous)
{
	key->kind = code_within(&columns[KIND], key->kind, 0, DELTA_KIND_COUNT - 1);
	key->owner = code_near(&columns[OWNER], key->owner, previous->owner, 0, DELTA_MAX_WEIGHT);
	key->start_ms =
		code_near(&columns[START], key->start_ms, previous->start_ms, 0, TIME_MAX_MS);
	key->context = code_near(&columns[CONTEXT], key->context, previous->context, 0, INT64_MAX);
}

static void code_tally(struct coder *columns, struct tally *tally)
{
	int64_t samples;

	tally->count = code_count(&columns[COUNT], tally->count);
	tally->bytes = code_count(&columns[BYTES], tally->bytes);
	samples = code_likely(&columns[SAMPLES], tally->samples, tally->count);
	tally->samples = MAX(samples, 0);
	tally->count_variance = code_variance(&columns[COUNT_VARIANCE], tally->count_variance);
	tally->bytes_variance = code_variance(&columns[BYTES_VARIANCE], tally->bytes_variance);
}

/*
 * Guesses a minimum or a maximum as the mean, which is right when all blocks are alike. In the list
 * of fields, each total is followed by its minimum and its maximum.
 */
static int64_t guess_field(const struct mib *mib, size_t index)
{
	size_t back = mib_fields[index].rule == MIB_LEAST  ? 1
		      : mib_fields[index].rule == MIB_MOST ? 2
							   : 0;

	if (!back || mib->AllocCount <= 0 || mib->field[index - back] == UNKNOWN)
		return UNKNOWN;
	return mib->field[index - back] / mib->AllocCount;
}

static bool code_histogram(struct coder *columns, struct mib *mib)
{
	size_t buckets = (size_t)code_within(&columns[BUCKET_COUNT], (int64_t)mib->buckets, 0,
					     MIB_MAX_BUCKETS);

	if (!mib_reserve_buckets(mib, buckets))
		return false;
	for (size_t i = 0; i < buckets; i++)
		mib->histogram[i] = code_count(&columns[BUCKETS], mib->histogram[i]);
	return true;
}

static bool code_mib(struct coder *columns, struct delta_row *row, const struct delta_row *previous)
{
	struct mib *mib = &row->mib;

	mib->AllocCount = code_near(&columns[FIRST_FIELD], mib->AllocCount, row->tally.count,
				    UNKNOWN, INT64_MAX);
	if (mib_is_empty(mib))
		return true;
	for (size_t column = FIRST_FIELD + 1; column < COLUMN_COUNT; column++) {
		int64_t *field = &mib->field[column - FIRST_FIELD],
			near = previous->mib.AllocTimestamp;

		if (column == COLUMN_OF(TotalSize))
			near = row->tally.bytes;
		else if (column == COLUMN_OF(DeallocTimestamp))
			near = mib->AllocTimestamp;
		else if (column != COLUMN_OF(AllocTimestamp)) {
			*field = code_likely(&columns[column], *field,
					     guess_field(mib, column - FIRST_FIELD));
			continue;
		}
		*field = code_near(&columns[column], *field, near, UNKNOWN, INT64_MAX);
	}
	mib->reported_ms = code_near(&columns[REPORTED], mib->reported_ms,
				     previous->mib.reported_ms, 0, TIME_MAX_MS);
	return code_histogram(columns, mib);
}

/* False without memory. */
static bool code_row(struct coder *columns, struct delta_row *row, const struct delta_row *previous)
{
	code_key(columns, &row->key, &previous->key);
	if (row->key.kind == DELTA_LIVE)
		row->time_ms =
			code_near(&columns[TIME], row->time_ms, previous->time_ms, 0, TIME_MAX_MS);
	code_tally(columns, &row->tally);
	return code_mib(columns, row, previous);
}

static int by_key(const void *left, const void *right)
{
	const struct delta_key *a = *(const void *const *)left, *b = *(const void *const *)right;

	if (a->kind != b->kind)
		return ORDER(a->kind, b->kind);
	if (a->owner != b->owner)
		return ORDER(a->owner, b->owner);
	return a->start_ms != b->start_ms ? ORDER(a->start_ms, b->start_ms)
					  : ORDER(a->context, b->context);
}

void rows_encode(struct buf *out, const struct delta *delta, enum memory_kind memory)
{
	static const struct delta_row none;
	struct delta_row **sorted = calloc(delta->rows.count + 1, sizeof(void *));
	struct buf contents[COLUMN_COUNT] = {0};
	struct coder columns[COLUMN_COUNT];
	size_t count = 0;

	TABLE_FOREACH (struct delta_row, row, &delta->rows)
		if (sorted && row->key.memory == memory)
			sorted[count++] = row;
	if (!count) {
		out->failed |= !sorted;
		free(sorted);
		return;
	}
	for (size_t i = 0; i < COLUMN_COUNT; i++)
		columns[i] = (struct coder){.out = &contents[i]};
	qsort(sorted, count, sizeof(void *), by_key);
	for (size_t i = 0; i < count; i++)
		code_row(columns, sorted[i], i ? sorted[i - 1] : &none);
	buf_put_varint(out, count);
	for (size_t i = 0; i < COLUMN_COUNT; i++) {
		buf_put_sized(out, contents[i].data, contents[i].size);
		out->failed |= contents[i].failed || columns[i].in.failed;
		buf_free(&contents[i]);
	}
	free(sorted);
}

static bool add_row(struct delta *delta, struct delta_row row, const struct buf *owners)
{
	if ((size_t)row.key.owner >= BUF_COUNT(owners, size_t) ||
	    (row.key.memory != MEMORY_HEAP && row.key.kind >= DELTA_CHECKS) ||
	    (!MEMORY_IS_IN(row.key.memory, KINDS_WITH_WINDOWS) && row.key.kind != DELTA_LIVE))
		return false;
	row.key.owner = (int64_t)BUF_ITEMS(owners, size_t)[row.key.owner];
	delta_add_row(delta, &row);
	return !delta->failed && delta->weight <= DELTA_MAX_WEIGHT;
}

bool rows_decode(struct delta *delta, struct cursor in, const struct buf *series,
		 const struct buf *processes, enum memory_kind memory)
{
	struct coder columns[COLUMN_COUNT];
	struct delta_row previous = {0};
	uint64_t count = cursor_varint(&in);
	bool is_valid = count <= DELTA_MAX_WEIGHT;

	for (size_t i = 0; i < COLUMN_COUNT; i++)
		columns[i] = (struct coder){.in = cursor_over(cursor_sized(&in))};
	for (; is_valid && count; count--) {
		struct delta_row row = {.key.memory = memory};

		is_valid = code_row(columns, &row, &previous) && !columns[KIND].in.failed &&
			   add_row(delta, row, row.key.kind == DELTA_LIVE ? processes : series);
		previous = row;
		mib_clear(&row.mib);
	}
	for (size_t i = 0; i < COLUMN_COUNT; i++)
		is_valid = is_valid && !columns[i].in.failed;
	return is_valid && !in.failed;
}
