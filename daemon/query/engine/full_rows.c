#include "daemon/query/engine/full_rows.h"

#include <assert.h>
#include <stdlib.h>

#define BATCH_ROWS ((size_t)25000)

static struct reader *reader_of(const struct full_rows *rows)
{
	return rows->sums->scope->report->reader;
}

static struct sum *listed_at(const struct full_rows *rows, size_t index)
{
	return BUF_ITEMS(&rows->listed, struct sum *)[index];
}

void full_rows_list(struct full_rows *rows, struct sum *sum)
{
	reader_push(reader_of(rows), &rows->listed, &sum, sizeof(struct sum *));
}

static void add_mib(void *argument, const struct series *series, const struct reading *reading)
{
	const struct full_rows *rows = argument;
	const struct sum *sum = sums_row_of(rows->sums, series, reading->context);
	const struct mib *mib = &reading->mib;
	struct full_row *row;

	if (!sum || !sum->place_in_batch || mib_is_empty(mib))
		return;
	row = BUF_ITEMS(&rows->batch, struct full_row) + sum->place_in_batch - 1;
	sum_add_mib(&row->sum, mib);
	if (!mib_merge(&row->mib, mib) ||
	    (mib_can_classify(mib) && !mib_merge(&row->measured, mib)))
		reader_out_of_memory(reader_of(rows));
}

static bool is_in_batch(const struct full_rows *rows, int64_t source)
{
	const struct sum *sum = sums_row_at(rows->sums, source);

	return sum && sum->place_in_batch;
}

static bool series_is_in_batch(void *rows, const struct series *series)
{
	return is_in_batch(rows, series->row);
}

static void read_mibs(struct full_rows *rows)
{
	const struct sums *sums = rows->sums;
	const int64_t *sources = BUF_ITEMS(&sums->sources, int64_t);
	struct scan scan = {.detail = DETAIL_ALL, .merges = keys_merges(&sums->keys)};
	struct buf contexts = {0};

	if (keys_are_of_series(&sums->keys)) {
		scope_read_some(sums->scope, series_is_in_batch, &scan, add_mib, rows);
		return;
	}
	for (size_t i = 0; i < BUF_COUNT(&sums->sources, int64_t); i++)
		if (is_in_batch(rows, sources[i]))
			buf_put(&contexts, &sources[i], sizeof sources[i]);
	scan.contexts = &contexts;
	if (contexts.failed) {
		reader_out_of_memory(reader_of(rows));
	} else if (contexts.size) {
		qsort(contexts.data, BUF_COUNT(&contexts, int64_t), sizeof(int64_t), id_order);
		scope_read(sums->scope, &scan, add_mib, rows);
	}
	buf_free(&contexts);
}

static void clear_batch(struct full_rows *rows)
{
	for (size_t i = 0; i < BUF_COUNT(&rows->batch, struct full_row); i++) {
		struct full_row *row = BUF_ITEMS(&rows->batch, struct full_row) + i;

		mib_clear(&row->mib);
		mib_clear(&row->measured);
		if (listed_at(rows, rows->first + i))
			listed_at(rows, rows->first + i)->place_in_batch = 0;
	}
	buf_truncate(&rows->batch, 0);
}

static void read_batch(struct full_rows *rows, size_t first)
{
	clear_batch(rows);
	rows->first = first;
	for (size_t i = first; i < MIN(first + BATCH_ROWS, full_rows_count(rows)); i++) {
		struct sum *sum = listed_at(rows, i);
		struct full_row row = {0};

		if (sum) {
			assert(!sum->place_in_batch);
			sums_name(rows->sums, sum);
			row.sum = sum_without_mibs(sum);
		}
		if (!buf_push(&rows->batch, &row, sizeof row)) {
			reader_out_of_memory(reader_of(rows));
			return;
		}
		if (sum)
			sum->place_in_batch = (uint32_t)(i - first + 1);
	}
	read_mibs(rows);
}

const struct full_row *full_rows_at(struct full_rows *rows, size_t index)
{
	if (index >= full_rows_count(rows) || !listed_at(rows, index) ||
	    reader_failed(reader_of(rows)))
		return NULL;
	if (!listed_at(rows, index)->place_in_batch)
		read_batch(rows, index);
	return reader_failed(reader_of(rows))
		       ? NULL
		       : BUF_ITEMS(&rows->batch, struct full_row) + (index - rows->first);
}

void full_rows_free(struct full_rows *rows)
{
	clear_batch(rows);
	buf_free(&rows->batch);
	buf_free(&rows->listed);
}
