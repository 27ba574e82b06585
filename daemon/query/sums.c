#include "daemon/query/sums.h"

#include <stdlib.h>

static int64_t add_known(int64_t a, int64_t b)
{
	return a == UNKNOWN || b == UNKNOWN ? UNKNOWN : saturating_add(a, b);
}

void sum_add(struct sum *sum, const struct reading *reading)
{
	const struct mib *mib = &reading->mib;

	tally_add(&sum->allocated, &reading->allocated);
	tally_add(&sum->live, &reading->live);
	if (mib_is_empty(mib))
		return;
	sum->blocks = add_known(sum->blocks, mib->AllocCount);
	sum->lifetime_ms = add_known(sum->lifetime_ms, mib->TotalLifetime);
	if (mib->TotalAccessCount != UNKNOWN)
		sum->accesses = saturating_add(MAX(sum->accesses, 0), mib->TotalAccessCount);
	if (!mib_can_classify(mib))
		return;
	sum->measured.blocks = saturating_add(sum->measured.blocks, mib->AllocCount);
	sum->measured.lifetime_ms = saturating_add(sum->measured.lifetime_ms, mib->TotalLifetime);
	sum->measured.density =
		saturating_add(sum->measured.density, mib->TotalLifetimeAccessDensity);
}

static struct sum *add_row(struct sums *sums, const struct stored_series *series, int64_t context)
{
	struct reader *reader = sums->scope->report->reader;
	const char *name;
	struct hash128 key = keys_of(&sums->keys, series, context, &name);
	bool added;
	struct sum *sum = reader_allocated(reader, table_insert(&sums->rows, &key, &added));

	if (sum && added) {
		sum->name = name ? reader_allocated(reader, strdup(name)) : NULL;
		sum->context = context;
		sum->accesses = UNKNOWN;
	}
	return sum;
}

struct sum *sums_row_of(const struct sums *sums, const struct stored_series *series,
			int64_t context)
{
	int64_t source = keys_source(&sums->keys, series, context);
	const struct placement *placement = table_find(&sums->placements, &source);

	return placement ? table_at(&sums->rows, placement->row) : NULL;
}

static void add_reading(void *argument, const struct stored_series *series,
			const struct reading *reading)
{
	struct sums *sums = argument;
	struct sum *sum = sums_row_of(sums, series, reading->context);

	if (!sum) {
		int64_t source = keys_source(&sums->keys, series, reading->context);
		struct placement *placement;

		if (!(sum = add_row(sums, series, reading->context)) ||
		    !(placement = reader_allocated(sums->scope->report->reader,
						   table_insert(&sums->placements, &source, NULL))))
			return;
		placement->row = table_index(&sums->rows, sum);
	}
	sum->has_live |= !series->imported;
	sum_add(sum, reading);
	sum_add(&sums->total, reading);
}

void sums_collect(struct sums *sums, struct scope *scope, struct keys keys, enum detail detail,
		  const struct buf *contexts)
{
	*sums = (struct sums){scope, keys, TABLE_OF(struct sum), TABLE_OF(struct placement),
			      .total = {.accesses = UNKNOWN, .has_live = scope_has_live(scope)}};
	scope_read(scope, &(struct scan){detail, contexts}, add_reading, sums);
}

void sums_free(struct sums *sums)
{
	TABLE_FOREACH (struct sum, sum, &sums->rows)
		free(sum->name);
	table_free(&sums->rows);
	table_free(&sums->placements);
	keys_free(&sums->keys);
}

void sums_choose(struct sums *sums, const struct hash128 *key)
{
	struct sum *sum = table_find(&sums->rows, key);

	if (sum)
		sum->chosen = true;
}

const char *sums_name(const struct sums *sums, struct sum *sum)
{
	if (!sum->name && sums->keys.group == GROUP_STACK)
		sum->name = keys_context_id(sums->scope->report->reader, sum->context);
	return sum->name ? sum->name : "";
}

int64_t sum_amount(const struct sum *sum, enum metric metric)
{
	switch (metric) {
	case METRIC_ALLOC_BYTES:
		return sum->allocated.bytes;
	case METRIC_ALLOCS:
		return sum->allocated.count;
	case METRIC_LIVE_BYTES:
		return sum->has_live ? sum->live.bytes : UNKNOWN;
	case METRIC_LIVE_OBJECTS:
		return sum->has_live ? sum->live.count : UNKNOWN;
	case METRIC_ACCESSES:
		return sum->accesses;
	default:
		return sum->blocks > 0 ? sum->lifetime_ms : UNKNOWN;
	}
}

int64_t sum_value(const struct sum *sum, enum metric metric)
{
	int64_t amount = sum_amount(sum, metric);

	return metric == METRIC_LIFETIME && amount != UNKNOWN ? amount / sum->blocks : amount;
}

double sum_variance(const struct sum *sum, enum metric metric)
{
	switch (metric) {
	case METRIC_ALLOC_BYTES:
		return sum->allocated.bytes_variance;
	case METRIC_ALLOCS:
		return sum->allocated.count_variance;
	case METRIC_LIVE_BYTES:
		return sum->live.bytes_variance;
	case METRIC_LIVE_OBJECTS:
		return sum->live.count_variance;
	default:
		return sum->allocated.count_variance > 0 || sum->live.count_variance > 0 ? -1 : 0;
	}
}

enum mib_class sum_class(const struct sum *sum, const struct thresholds *thresholds)
{
	struct mib mib = {0};

	mib.AllocCount = sum->measured.blocks;
	mib.TotalLifetime = sum->measured.lifetime_ms;
	mib.TotalLifetimeAccessDensity = sum->measured.density;
	return mib_classify(&mib, thresholds);
}

struct rank {
	int64_t value, bytes;
	struct sum *sum;
};

static int by_figures(const void *left, const void *right)
{
	const struct rank *a = left, *b = right;

	return a->value != b->value ? ORDER(b->value, a->value) : ORDER(b->bytes, a->bytes);
}

static int by_figures_and_name(const void *left, const void *right, void *sums)
{
	const struct rank *a = left, *b = right;
	int order = by_figures(a, b);

	return order ? order : strcmp(sums_name(sums, a->sum), sums_name(sums, b->sum));
}

struct sum **sums_ranked(struct sums *sums, enum metric metric, int64_t limit)
{
	size_t count = sums->rows.count, listed = limit ? MIN((size_t)limit, count) : count,
	       tied = listed;
	struct sum **ranked = calloc(listed + 1, sizeof(struct sum *));
	struct rank *ranks = calloc(count + 1, sizeof *ranks);

	if (!reader_allocated(sums->scope->report->reader, ranked ? ranks : NULL)) {
		free(ranks);
		free(ranked);
		return NULL;
	}
	for (size_t i = 0; i < count; i++) {
		struct sum *sum = table_at(&sums->rows, i);

		ranks[i] = (struct rank){sum_value(sum, metric), sum->allocated.bytes, sum};
	}
	/* Names break ties, but are read only for the rows that may be listed. */
	qsort(ranks, count, sizeof *ranks, by_figures);
	while (tied < count && by_figures(&ranks[tied - 1], &ranks[tied]) == 0)
		tied++;
	qsort_r(ranks, tied, sizeof *ranks, by_figures_and_name, sums);
	for (size_t i = 0; i < listed; i++)
		ranked[i] = ranks[i].sum;
	free(ranks);
	return ranked;
}
