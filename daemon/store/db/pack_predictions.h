/*
 * What a column of a packed row most likely is, given the row's other columns. A pack stores only
 * the difference. The daemon and the views must predict exactly alike, so each formula stands here
 * in C and in SQL. Stored rows depend on them, so they must never change.
 */
#pragma once

#include "daemon/store/db/pack_codec.h"

static inline int64_t mean_size(const struct tally *tally)
{
	return tally->bytes / MAX(tally->count, 1);
}
#define SQL_MEAN_SIZE "(_bytes / max(_count, 1))"

/* Exact if all samples have one weight. */
static inline int64_t likely_count_variance(const struct tally *tally)
{
	int64_t square = saturating_multiply(tally->count, tally->count);

	if (tally->samples >= tally->count)
		return 0;
	return MAX(square / MAX(tally->samples, 1) - tally->count, 0);
}
/* An integer that overflows becomes a real in SQL, and CAST then saturates it. */
#define SQL_LIKELY_COUNT_VARIANCE \
	"max(CAST(_count * _count AS INTEGER) / max(_samples, 1) - _count, 0)"

/* Exact if all samples have one size. */
static inline int64_t likely_bytes_variance(const struct tally *tally)
{
	if (tally->count_variance == 0)
		return 0;
	return saturating_multiply(
		saturating_multiply((int64_t)tally->count_variance, mean_size(tally)),
		mean_size(tally));
}

/*
 * X(column, its prediction in C from `row` and its index `i`, the same in SQL). A prediction uses
 * only earlier columns, and is never negative. In SQL, `_name` is a column's value less its
 * prediction.
 */
#define PACK_PREDICTIONS(X)                                                                   \
	X(PACK_CONTEXT, (int64_t)i, "position")                                               \
	X(PACK_COUNT_VARIANCE, likely_count_variance(&row->tally), SQL_LIKELY_COUNT_VARIANCE) \
	X(PACK_BYTES_VARIANCE, likely_bytes_variance(&row->tally),                            \
	  "CAST((_count_variance + " SQL_LIKELY_COUNT_VARIANCE ") * " SQL_MEAN_SIZE           \
	  " * " SQL_MEAN_SIZE " AS INTEGER)")                                                 \
	X(PACK_COLUMN(AllocCount), row->tally.count, "_count")                                \
	X(PACK_COLUMN(TotalSize), row->tally.bytes, "_bytes")                                 \
	X(PACK_COLUMN(MinSize), mean_size(&row->tally), SQL_MEAN_SIZE)                        \
	X(PACK_COLUMN(MaxSize), mean_size(&row->tally), SQL_MEAN_SIZE)                        \
	X(PACK_COLUMN(DeallocTimestamp), MAX(row->mib.AllocTimestamp, 0),                     \
	  "ifnull(_AllocTimestamp, 0)")                                                       \
	X(PACK_COLUMN(MaxLifetime), MAX(row->mib.MinLifetime, 0), "ifnull(_MinLifetime, 0)")

static const int64_t pack_zeros[PACK_ROWS];

/* Returns the prediction for each row. It may write them to `space`. */
static inline const int64_t *pack_predict(int column, const struct context_row *rows, size_t count,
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
		return pack_zeros;
	}
}
