#include "daemon/query/profile.h"

#include <stdlib.h>

#include "daemon/query/keys.h"

#define NO_ROW SIZE_MAX

/* Which row a context, or a series, goes into. */
struct placement {
	int64_t key;
	size_t row;
};

struct collector {
	struct profile *profile;
	struct reader *reader;
	const struct request *request;
	const char *context;
	struct table placements;
	struct buf name;
	bool takes_level, takes_mib; /* of the live blocks being read */
	int64_t latest_process;
	int64_t latest_started_ms;
};

static size_t add_row(struct collector *collector, const struct stored_series *series,
		      int64_t context)
{
	struct table *rows = &collector->profile->rows;
	struct db *db = &collector->reader->db;
	struct buf *name = &collector->name;
	struct profile_row *row;
	struct hash128 key = {0};
	const char *text;
	bool named, added;

	buf_truncate(name, 0);
	named = key_put(name, collector->reader, collector->profile->group,
			collector->request->group_label, series, context);
	text = buf_text(name);
	if (collector->context && strcmp(text, collector->context) != 0)
		return NO_ROW;
	if (named)
		key = hash128(text, name->size);
	if (!(row = db_allocated(db, name->failed ? NULL : table_insert(rows, &key, &added))))
		return NO_ROW;
	if (added) {
		row->name = named ? db_allocated(db, strdup(text)) : NULL;
		row->context = context;
		row->accesses = UNKNOWN;
	}
	return table_index(rows, row);
}

static struct profile_row *row_for(struct collector *collector, const struct stored_series *series,
				   int64_t context)
{
	int64_t key = key_is_of_series(collector->profile->group) ? series->row : context;
	bool added;
	struct placement *placement = db_allocated(
		&collector->reader->db, table_insert(&collector->placements, &key, &added));

	if (!placement)
		return NULL;
	if (added)
		placement->row = add_row(collector, series, context);
	return placement->row == NO_ROW ? NULL
					: table_at(&collector->profile->rows, placement->row);
}

static void add_mib(struct collector *collector, struct profile_row *row, const struct mib *mib)
{
	if (mib_is_empty(mib))
		return;
	if (mib->TotalAccessCount != UNKNOWN)
		row->accesses = saturating_add(MAX(row->accesses, 0), mib->TotalAccessCount);
	if (!mib_merge(&row->mib, mib) ||
	    (mib_can_classify(mib) && !mib_merge(&row->measured, mib)))
		db_allocated(&collector->reader->db, NULL);
}

static void add_reading(void *argument, const struct stored_series *series,
			const struct reading *reading)
{
	struct collector *collector = argument;
	struct profile_row *row = row_for(collector, series, reading->context);

	if (!row)
		return;
	row->has_live |= !series->imported;
	tally_add(&row->allocated, &reading->allocated);
	tally_add(&collector->profile->allocated, &reading->allocated);
	if (collector->takes_level) {
		tally_add(&row->live, &reading->live);
		tally_add(&collector->profile->live, &reading->live);
	}
	if (collector->takes_mib)
		add_mib(collector, row, &reading->mib);
}

static void add_process(void *argument, const struct stored_process *process)
{
	struct collector *collector = argument;
	int64_t end_ms = collector->profile->range.to_ms;
	bool by_pid = !collector->profile->has_allocated;

	if (by_pid && process->row != collector->latest_process)
		return;
	collector->takes_level =
		by_pid || process->ended_ms == UNKNOWN || process->ended_ms >= end_ms;
	/*
	 * The live MIB is as of the last report, so it belongs to a range only if that report does.
	 */
	collector->takes_mib = true;
	if (process->reported_ms < end_ms)
		reader_live(collector->reader, process, add_reading, collector);
	else if (collector->takes_level)
		reader_levels(collector->reader, process, end_ms, add_reading, collector);
}

/* After an exec, and with time, several processes have had one pid. The last one is meant. */
static void find_latest(void *argument, const struct stored_process *process)
{
	struct collector *collector = argument;

	if (process->started_ms > collector->latest_started_ms ||
	    (process->started_ms == collector->latest_started_ms &&
	     process->row > collector->latest_process)) {
		collector->latest_started_ms = process->started_ms;
		collector->latest_process = process->row;
	}
}

static void add_series(struct collector *collector, const struct stored_series *series)
{
	struct profile *profile = collector->profile;
	struct reader *reader = collector->reader;

	profile->has_live |= !series->imported;
	collector->takes_mib = true;
	if (profile->has_allocated) {
		reader_windows(reader, series, &profile->range, collector->context, add_reading,
			       collector);
		profile->dropped = saturating_add(profile->dropped,
						  reader_dropped(reader, series, &profile->range));
	}
	reader_processes(reader, series, &profile->range, collector->request->filter.pid,
			 profile->has_allocated ? PROCESSES_WITHOUT_GOODBYE : PROCESSES_ALL,
			 add_process, collector);
}

void profile_collect(struct profile *profile, struct report *report, enum group group,
		     const char *context)
{
	const struct filter *filter = &report->request->filter;
	struct collector collector = {profile, report->reader, report->request, context,
				      .placements = TABLE_OF(struct placement)};
	const struct stored_series *series;
	struct buf matching = {0};

	*profile = (struct profile){
		.range = reader_range(report->reader, report->request),
		.group = group,
		.has_allocated = filter->pid == UNKNOWN,
		.rows = TABLE_OF(struct profile_row),
	};
	reader_series(report->reader, filter, &matching);
	series = BUF_ITEMS(&matching, struct stored_series);
	profile->series_count = BUF_COUNT(&matching, struct stored_series);
	profile->has_live = !profile->series_count;
	for (size_t i = 0; filter->pid != UNKNOWN && i < profile->series_count; i++)
		reader_processes(report->reader, &series[i], &profile->range, filter->pid,
				 PROCESSES_ALL, find_latest, &collector);
	for (size_t i = 0; i < profile->series_count; i++)
		add_series(&collector, &series[i]);
	reader_free_series(&matching);
	table_free(&collector.placements);
	buf_free(&collector.name);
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
