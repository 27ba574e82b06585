#include "daemon/query/engine/sums.h"

#include <assert.h>
#include <stdlib.h>

#include "daemon/query/engine/idle.h"
#include "daemon/query/engine/kinds.h"
#include "daemon/query/engine/moments.h"
#include "daemon/query/engine/top.h"

void classified_add(struct classified *classified, const struct mib *mib)
{
	classified->blocks = saturating_add(classified->blocks, mib->AllocCount);
	classified->bytes = saturating_add(classified->bytes, mib->TotalSize);
	classified->lifetime_ms = saturating_add(classified->lifetime_ms, mib->TotalLifetime);
	classified->density = saturating_add(classified->density, mib->TotalLifetimeAccessDensity);
}

enum mib_class classified_class(const struct classified *classified,
				const struct thresholds *thresholds)
{
	struct mib mib = {.AllocCount = classified->blocks,
			  .TotalLifetime = classified->lifetime_ms,
			  .TotalLifetimeAccessDensity = classified->density};

	return mib_classify(&mib, thresholds);
}

void sum_add(struct sum *sum, const struct reading *reading)
{
	tally_add(&sum->figures.allocated, &reading->allocated);
	tally_add(&sum->figures.live, &reading->live);
	if (!mib_is_empty(&reading->mib))
		sum_add_mib(sum, &reading->mib);
}

struct sum sum_without_mibs(const struct sum *sum)
{
	struct sum copy = {sum->key, sum->name, sum->context,
			   .figures =
				   figures_new(sum->figures.has_allocated, sum->figures.has_live)};

	copy.figures.lacks_counts = sum->figures.lacks_counts;
	copy.figures.lacks_errors = sum->figures.lacks_errors;
	copy.figures.allocated = sum->figures.allocated;
	copy.figures.live = sum->figures.live;
	copy.figures.moment_metric = sum->figures.moment_metric;
	copy.figures.moment = sum->figures.moment;
	copy.figures.has_moment = sum->figures.has_moment;
	copy.figures.idle = sum->figures.idle;
	copy.inherited_bytes = sum->inherited_bytes;
	copy.caller = sum->caller;
	copy.has_other_callers = sum->has_other_callers;
	return copy;
}

void sum_add_mib(struct sum *sum, const struct mib *mib)
{
	figures_add_mib(&sum->figures, mib);
	if (mib_can_classify(mib))
		classified_add(&sum->classified, mib);
}

/*
 * Whether each context has a row of its own. Then `placements` finds the rows, and they are
 * appended without hashing, so only sums_find can look them up.
 */
static bool is_unique(const struct keys *keys)
{
	return keys->group == GROUP_STACK && keys->by_handle;
}

static struct sum *append(struct table *rows, const struct hash128 *key)
{
	struct sum sum = {.key = *key};

	return buf_push(&rows->entries, &sum, sizeof sum) ? table_at(rows, rows->count++) : NULL;
}

static void note_caller(struct sum *sum, const char *caller, bool is_first)
{
	sum->has_other_callers |= !is_first && caller != sum->caller;
	if (caller && (!sum->caller || strcmp(caller, sum->caller) < 0))
		sum->caller = caller;
}

static struct sum *add_row(struct sums *sums, const struct series *series, int64_t context)
{
	struct reader *reader = sums->scope->report->reader;
	const char *name;
	struct hash128 key = keys_of(&sums->keys, series, context, &name);
	bool added = true;
	struct sum *sum = reader_allocated(
		reader, is_unique(&sums->keys) ? append(&sums->rows, &key)
					       : table_insert(&sums->rows, &key, &added));

	if (sum)
		note_caller(sum, sums->keys.caller, added);
	if (sum && added) {
		sum->name = name ? reader_allocated(reader, strdup(name)) : NULL;
		sum->context = context;
		sum->figures = figures_new(false, false);
		sum->figures.moment_metric = sums->scope->moment_metric;
	} else if (sum && sums->keys.by_names && sums->keys.group == GROUP_STACK &&
		   keys_order_contexts(reader, context, sum->context) < 0) {
		/*
		 * Show the context with the lowest id, so the answer does not depend on the order
		 * of reading.
		 */
		sum->context = context;
	}
	return sum;
}

struct sum *sums_row_at(const struct sums *sums, int64_t source)
{
	uint64_t placement = id_map_get(&sums->placements, source);

	assert(placement <= sums->rows.count);
	return placement ? table_at(&sums->rows, placement - 1) : NULL;
}

struct sum *sums_row_of(const struct sums *sums, const struct series *series, int64_t context)
{
	return sums_row_at(sums, keys_source(&sums->keys, series, context));
}

struct sum *sums_place(struct sums *sums, const struct series *series, int64_t context)
{
	int64_t source = keys_source(&sums->keys, series, context);
	struct sum *sum = sums_row_at(sums, source);

	if (!sum && (!(sum = add_row(sums, series, context)) ||
		     !buf_push(&sums->sources, &source, sizeof source) ||
		     !id_map_set(&sums->placements, source, table_index(&sums->rows, sum) + 1))) {
		reader_out_of_memory(sums->scope->report->reader);
		return NULL;
	}
	scope_note_series(sums->scope, &sum->figures, series);
	/* The total has all else from the scope. */
	if (sums->scope->some_dumps)
		scope_note_series(sums->scope, &sums->total.figures, series);
	return sum;
}

static void add_reading(void *argument, const struct series *series, const struct reading *reading)
{
	struct sums *sums = argument;
	struct sum *sum = sums_place(sums, series, reading->context);

	if (sum)
		sum_add(sum, reading);
	sum_add(&sums->total, reading);
}

static void add_inherited(void *argument, const struct series *series,
			  const struct reading *reading)
{
	struct sums *sums = argument;
	struct sum *sum = sums_row_of(sums, series, reading->context);

	if (!sum)
		return;
	sum->inherited_bytes = saturating_add(sum->inherited_bytes, reading->live.bytes);
	sums->total.inherited_bytes =
		saturating_add(sums->total.inherited_bytes, reading->live.bytes);
}

void sums_collect(struct sums *sums, struct scope *scope, struct keys keys, enum detail detail,
		  const struct buf *contexts)
{
	*sums = (struct sums){scope, keys, TABLE_OF(struct sum),
			      .total.figures = figures_new(scope_counts_allocations(scope),
							   scope_has_live(scope))};
	scope_read(scope, &(struct scan){detail, contexts, keys_merges(&keys), false}, add_reading,
		   sums);
	sums->total.figures.moment_metric = scope->moment_metric;
	if (scope->moment_metric == &metric_peak_bytes)
		peaks_collect(sums, contexts);
	else if (scope->moment_metric)
		unfreed_collect(sums, contexts);
	idle_collect(sums, contexts);
	if (!kinds_shows_inherited(scope))
		return;
	kinds_switch(scope->report, MEMORY_INHERITED);
	scope_read(scope, &(struct scan){DETAIL_NONE, contexts, keys_merges(&keys), false},
		   add_inherited, sums);
	kinds_switch(scope->report, MEMORY_HEAP);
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

struct ranking {
	const struct sums *sums;
	const struct metric *metric;
};

/* Names break ties, and are read only then. */
int sums_order(const struct sums *sums, const struct metric *metric, struct sum *a, struct sum *b)
{
	int64_t a_value = metric_value(metric, &a->figures),
		b_value = metric_value(metric, &b->figures);

	if (a_value != b_value)
		return ORDER(b_value, a_value);
	if (a->figures.allocated.bytes != b->figures.allocated.bytes)
		return ORDER(b->figures.allocated.bytes, a->figures.allocated.bytes);
	return strcmp(sums_name(sums, a), sums_name(sums, b));
}

static int by_rank(const void *left, const void *right, void *argument)
{
	const struct ranking *ranking = argument;

	return sums_order(ranking->sums, ranking->metric, *(struct sum *const *)left,
			  *(struct sum *const *)right);
}

void sums_rank(struct sums *sums, const struct metric *metric, int64_t limit, struct buf *ranked)
{
	TABLE_FOREACH (struct sum, sum, &sums->rows)
		buf_put(ranked, &sum, sizeof(struct sum *));
	if (ranked->failed)
		reader_out_of_memory(sums->scope->report->reader);
	ranked->size = sizeof(struct sum *) *
		       top_sort(ranked->data, BUF_COUNT(ranked, struct sum *), sizeof(struct sum *),
				(size_t)limit, by_rank, &(struct ranking){sums, metric});
}
