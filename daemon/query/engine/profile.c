#include "daemon/query/engine/profile.h"

#include <stdlib.h>

struct collector {
	struct profile *profile;
	const struct sums *sums;
	struct reader *reader;
};

struct profile profile_of_totals(const struct scope *scope, const struct sum *total,
				 size_t row_count)
{
	return (struct profile){
		.range = scope->range,
		.has_allocated = scope->has_allocated,
		.has_live = scope_has_live(scope),
		.allocated = total->allocated,
		.live = total->live,
		.dropped = scope_dropped(scope),
		.series_count = BUF_COUNT(&scope->series, struct stored_series),
		.row_count = row_count,
		.rows = TABLE_OF(struct profile_row),
	};
}

static void add_mib(void *argument, const struct stored_series *series,
		    const struct reading *reading)
{
	const struct collector *collector = argument;
	const struct mib *mib = &reading->mib;
	const struct sum *sum = sums_row_of(collector->sums, series, reading->context);
	struct profile_row *row = sum ? table_find(&collector->profile->rows, &sum->key) : NULL;

	if (!row || mib_is_empty(mib))
		return;
	if (mib->TotalAccessCount != UNKNOWN)
		row->accesses = saturating_add(MAX(row->accesses, 0), mib->TotalAccessCount);
	if (!mib_merge(&row->mib, mib) ||
	    (mib_can_classify(mib) && !mib_merge(&row->measured, mib)))
		reader_out_of_memory(collector->reader);
}

static void add_row(const struct collector *collector, struct sum *sum)
{
	struct profile_row *row = reader_allocated(
		collector->reader, table_insert(&collector->profile->rows, &sum->key, NULL));

	if (!row)
		return;
	sums_name(collector->sums, sum);
	row->name = sum->name ? reader_allocated(collector->reader, strdup(sum->name)) : NULL;
	row->context = sum->context;
	row->allocated = sum->allocated;
	row->live = sum->live;
	row->has_live = sum->has_live;
	row->accesses = UNKNOWN;
}

static void list_chosen(const struct sums *sums, struct buf *contexts)
{
	const int64_t *sources = BUF_ITEMS(&sums->sources, int64_t);

	for (size_t i = 0; i < BUF_COUNT(&sums->sources, int64_t); i++) {
		const struct sum *sum = sums_row_at(sums, sources[i]);

		if (sum && sum->chosen)
			buf_put(contexts, &sources[i], sizeof sources[i]);
	}
	if (reader_allocated(sums->scope->report->reader, contexts->failed ? NULL : contexts) &&
	    contexts->size)
		qsort(contexts->data, BUF_COUNT(contexts, int64_t), sizeof(int64_t), id_order);
}

static bool has_chosen_row(void *argument, const struct stored_series *series)
{
	const struct sum *sum = sums_row_at(((struct collector *)argument)->sums, series->row);

	return sum && sum->chosen;
}

void profile_of_chosen(struct profile *profile, const struct sums *sums)
{
	struct collector collector = {profile, sums, sums->scope->report->reader};
	bool by_context = sums->keys.group < GROUP_SERVICE;
	struct buf contexts = {0};
	struct scan scan = {DETAIL_ALL, by_context ? &contexts : NULL, keys_merges(&sums->keys),
			    false};

	*profile = profile_of_totals(sums->scope, &sums->total, sums->rows.count);
	profile->group = sums->keys.group;
	TABLE_FOREACH (struct sum, sum, &sums->rows)
		if (sum->chosen)
			add_row(&collector, sum);
	if (by_context)
		list_chosen(sums, &contexts);
	if (profile->rows.count && by_context)
		scope_read(sums->scope, &scan, add_mib, &collector);
	else if (profile->rows.count)
		scope_read_some(sums->scope, has_chosen_row, &scan, add_mib, &collector);
	buf_free(&contexts);
}

void profile_collect(struct profile *profile, struct report *report, enum group group,
		     const char *context)
{
	struct buf handles = {0};
	struct scope scope;
	struct sums sums;

	if (context)
		READ(context_handles, report->reader, context, &handles);
	scope_open(&scope, report, &report->request->filter);
	sums_collect(&sums, &scope, keys_within(&scope, group), DETAIL_NONE,
		     context ? &handles : NULL);
	TABLE_FOREACH (struct sum, sum, &sums.rows)
		sum->chosen = true;
	profile_of_chosen(profile, &sums);
	sums_free(&sums);
	scope_close(&scope);
	buf_free(&handles);
}

void profile_free(struct profile *profile)
{
	TABLE_FOREACH (struct profile_row, row, &profile->rows) {
		free(row->name);
		mib_clear(&row->mib);
		mib_clear(&row->measured);
	}
	table_free(&profile->rows);
}

int64_t profile_value(const struct profile *profile, const struct profile_row *row,
		      enum metric metric)
{
	switch (metric) {
	case METRIC_ALLOC_BYTES:
		return profile->has_allocated ? row->allocated.bytes : UNKNOWN;
	case METRIC_ALLOCS:
		return profile->has_allocated ? row->allocated.count : UNKNOWN;
	case METRIC_LIVE_BYTES:
		return row->has_live ? row->live.bytes : UNKNOWN;
	case METRIC_LIVE_OBJECTS:
		return row->has_live ? row->live.count : UNKNOWN;
	case METRIC_ACCESSES:
		return row->accesses;
	default:
		if (row->mib.AllocCount <= 0 || row->mib.TotalLifetime == UNKNOWN)
			return UNKNOWN;
		return row->mib.TotalLifetime / row->mib.AllocCount;
	}
}

struct ranking {
	const struct profile *profile;
	enum metric metric;
};

static int by_rank(const void *left, const void *right, void *argument)
{
	const struct profile_row *a = *(const struct profile_row *const *)left;
	const struct profile_row *b = *(const struct profile_row *const *)right;
	const struct ranking *ranking = argument;
	int64_t a_value = profile_value(ranking->profile, a, ranking->metric);
	int64_t b_value = profile_value(ranking->profile, b, ranking->metric);

	if (a_value != b_value)
		return ORDER(b_value, a_value);
	if (a->allocated.bytes != b->allocated.bytes)
		return ORDER(b->allocated.bytes, a->allocated.bytes);
	return strcmp(a->name ? a->name : "", b->name ? b->name : "");
}

const struct profile_row **profile_ranked(const struct profile *profile, enum metric metric)
{
	const struct profile_row **rows = calloc(profile->rows.count + 1, sizeof(void *));
	struct ranking ranking = {profile, metric};

	if (!rows)
		return NULL;
	for (size_t i = 0; i < profile->rows.count; i++)
		rows[i] = table_at(&profile->rows, i);
	qsort_r(rows, profile->rows.count, sizeof(void *), by_rank, &ranking);
	return rows;
}
