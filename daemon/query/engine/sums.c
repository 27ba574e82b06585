#include "daemon/query/engine/sums.h"

#include <stdlib.h>

#include "daemon/query/engine/top.h"

static int64_t add_known(int64_t a, int64_t b)
{
	return a == UNKNOWN || b == UNKNOWN ? UNKNOWN : saturating_add(a, b);
}

void sum_add(struct sum *sum, const struct reading *reading)
{
	tally_add(&sum->allocated, &reading->allocated);
	tally_add(&sum->live, &reading->live);
	if (!mib_is_empty(&reading->mib))
		sum_add_blocks(sum, &reading->mib);
}

struct sum sum_without_blocks(const struct sum *sum)
{
	return (struct sum){sum->key,
			    sum->name,
			    sum->context,
			    sum->allocated,
			    sum->live,
			    .accesses = UNKNOWN,
			    .has_live = sum->has_live};
}

void sum_add_blocks(struct sum *sum, const struct mib *mib)
{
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

/* Then each context has a row of its own, which the placements find: the table needs no index. */
static bool is_unique(const struct keys *keys)
{
	return keys->group == GROUP_STACK && keys->by_handle;
}

static struct sum *append(struct table *rows, const struct hash128 *key)
{
	struct sum sum = {.key = *key};

	return buf_push(&rows->entries, &sum, sizeof sum) ? table_at(rows, rows->count++) : NULL;
}

static struct sum *add_row(struct sums *sums, const struct stored_series *series, int64_t context)
{
	struct reader *reader = sums->scope->report->reader;
	const char *name;
	struct hash128 key = keys_of(&sums->keys, series, context, &name);
	bool added = true;
	struct sum *sum = reader_allocated(
		reader, is_unique(&sums->keys) ? append(&sums->rows, &key)
					       : table_insert(&sums->rows, &key, &added));

	if (sum && added) {
		sum->name = name ? reader_allocated(reader, strdup(name)) : NULL;
		sum->context = context;
		sum->accesses = UNKNOWN;
	} else if (sum && sums->keys.by_names && sums->keys.group == GROUP_STACK &&
		   keys_order_contexts(reader, context, sum->context) < 0) {
		/* Whichever was read first, the same one stands for them all. */
		sum->context = context;
	}
	return sum;
}

struct sum *sums_row_at(const struct sums *sums, int64_t source)
{
	uint64_t placement = id_map_get(&sums->placements, source);

	return placement ? table_at(&sums->rows, placement - 1) : NULL;
}

struct sum *sums_row_of(const struct sums *sums, const struct stored_series *series,
			int64_t context)
{
	return sums_row_at(sums, keys_source(&sums->keys, series, context));
}

static void add_reading(void *argument, const struct stored_series *series,
			const struct reading *reading)
{
	struct sums *sums = argument;
	int64_t source = keys_source(&sums->keys, series, reading->context);
	struct sum *sum = sums_row_at(sums, source);

	if (!sum && (!(sum = add_row(sums, series, reading->context)) ||
		     !buf_push(&sums->sources, &source, sizeof source) ||
		     !id_map_set(&sums->placements, source, table_index(&sums->rows, sum) + 1))) {
		reader_out_of_memory(sums->scope->report->reader);
		return;
	}
	sum->has_live |= !series->imported;
	sum_add(sum, reading);
	sum_add(&sums->total, reading);
}

void sums_collect(struct sums *sums, struct scope *scope, struct keys keys, enum detail detail,
		  const struct buf *contexts)
{
	*sums = (struct sums){scope, keys, TABLE_OF(struct sum),
			      .total = {.accesses = UNKNOWN, .has_live = scope_has_live(scope)}};
	scope_read(scope, &(struct scan){detail, contexts, keys_merges(&keys), false}, add_reading,
		   sums);
}

void sums_free(struct sums *sums)
{
	TABLE_FOREACH (struct sum, sum, &sums->rows)
		free(sum->name);
	table_free(&sums->rows);
	buf_free(&sums->sources);
	id_map_free(&sums->placements);
	keys_free(&sums->keys);
}

struct sum *sums_find(const struct sums *sums, const struct hash128 *key)
{
	return is_unique(&sums->keys) ? sums_row_at(sums, (int64_t)key->low)
				      : table_find(&sums->rows, key);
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

struct ranking {
	const struct sums *sums;
	enum metric metric;
};

/* Names break ties, and are read only then. */
static int by_rank(const void *left, const void *right, void *argument)
{
	struct sum *a = *(struct sum *const *)left, *b = *(struct sum *const *)right;
	const struct ranking *ranking = argument;
	int64_t a_value = sum_value(a, ranking->metric), b_value = sum_value(b, ranking->metric);

	if (a_value != b_value)
		return ORDER(b_value, a_value);
	if (a->allocated.bytes != b->allocated.bytes)
		return ORDER(b->allocated.bytes, a->allocated.bytes);
	return strcmp(sums_name(ranking->sums, a), sums_name(ranking->sums, b));
}

void sums_rank(struct sums *sums, enum metric metric, int64_t limit, struct buf *ranked)
{
	TABLE_FOREACH (struct sum, sum, &sums->rows)
		buf_put(ranked, &sum, sizeof(struct sum *));
	if (ranked->failed)
		reader_out_of_memory(sums->scope->report->reader);
	ranked->size = sizeof(struct sum *) *
		       top_sort(ranked->data, BUF_COUNT(ranked, struct sum *), sizeof(struct sum *),
				(size_t)limit, by_rank, &(struct ranking){sums, metric});
}
