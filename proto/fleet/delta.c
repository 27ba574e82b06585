#include "proto/fleet/delta.h"

#include <stdlib.h>

#define BYTES_PER_WEIGHT 256

struct delta delta_new(void)
{
	return (struct delta){.residencies = TABLE_OF(struct delta_residency),
			      .series = TABLE_OF(struct delta_series),
			      .processes = TABLE_OF(struct delta_process),
			      .rows = TABLE_OF(struct delta_row),
			      .peaks = TABLE_OF(struct delta_peak)};
}

void delta_free(struct delta *delta)
{
	TABLE_FOREACH (struct delta_series, series, &delta->series)
		free(series->series.texts);
	TABLE_FOREACH (struct delta_process, process, &delta->processes)
		free(process->texts);
	TABLE_FOREACH (struct delta_row, row, &delta->rows)
		mib_clear(&row->mib);
	table_free(&delta->residencies);
	table_free(&delta->series);
	table_free(&delta->processes);
	table_free(&delta->rows);
	table_free(&delta->peaks);
	buf_free(&delta->locations);
	*delta = delta_new();
}

size_t delta_add_series(struct delta *delta, const struct series *series)
{
	struct hash128 key = fields_hash(series_fields, series);
	bool added = false;
	struct delta_series *kept = table_insert(&delta->series, &key, &added);

	if (kept && added) {
		kept->series = *series;
		kept->series.texts = fields_copy_texts(series_fields, &kept->series);
		delta->weight += 1 + fields_text_bytes(series_fields, series) / BYTES_PER_WEIGHT;
	}
	delta->failed |= !kept || !kept->series.texts;
	return kept ? table_index(&delta->series, kept) : 0;
}

size_t delta_add_process(struct delta *delta, const struct delta_process *process)
{
	bool added;
	struct delta_process earlier, *kept = table_insert(&delta->processes, process->key, &added);

	if (!kept) {
		delta->failed = true;
		return 0;
	}
	earlier = *kept;
	*kept = *process;
	kept->texts = fields_copy_texts(process_fields, &kept->info);
	kept->starts_afresh |= earlier.starts_afresh;
	kept->latest_start_ms = earlier.latest_start_ms;
	free(earlier.texts);
	if (added)
		delta->weight +=
			(sizeof *kept + fields_text_bytes(process_fields, &process->info)) /
			BYTES_PER_WEIGHT;
	delta->failed |= !kept->texts;
	return table_index(&delta->processes, kept);
}

void delta_add_row(struct delta *delta, const struct delta_row *row)
{
	struct delta_key key = row->key;
	struct delta_row *kept;
	size_t buckets;
	bool added;

	if (delta->failed)
		return;
	/* Live rows apply in the order of their windows, even if the clock has been set back. */
	if (key.kind == DELTA_LIVE) {
		struct delta_process *process = table_at(&delta->processes, (size_t)key.owner);

		key.start_ms = process->latest_start_ms =
			MAX(process->latest_start_ms, key.start_ms);
	}
	if (!(kept = table_insert(&delta->rows, &key, &added))) {
		delta->failed = true;
		return;
	}
	buckets = kept->mib.buckets;
	if (key.kind == DELTA_LIVE) {
		mib_clear(&kept->mib);
		*kept = (struct delta_row){.key = key, .time_ms = row->time_ms};
	}
	tally_add(&kept->tally, &row->tally);
	delta->failed = !mib_merge(&kept->mib, &row->mib);
	delta->weight += added + (MAX(kept->mib.buckets, buckets) - buckets) * sizeof(int64_t) /
					 BYTES_PER_WEIGHT;
}

void delta_add_peak(struct delta *delta, const struct delta_peak *peak)
{
	bool added = false;
	struct delta_peak *kept = table_insert(&delta->peaks, &peak->key, &added);

	if (kept && (added || peak->key.context || peak_is_higher(&peak->peak, &kept->peak)))
		*kept = *peak;
	delta->failed |= !kept;
	delta->weight += added;
}

void delta_add_residency(struct delta *delta, size_t process, int64_t time_ms,
			 const struct residency *residency)
{
	struct delta_residency_key key = {(int64_t)process, time_ms / HOUR_MS};
	bool added = false;
	struct delta_residency *kept = table_insert(&delta->residencies, &key, &added);

	if (kept)
		*kept = (struct delta_residency){key, time_ms, *residency};
	delta->failed |= !kept;
	delta->weight += added;
}

void delta_add_location(struct delta *delta, int64_t location)
{
	delta->failed |= !buf_push(&delta->locations, &location, sizeof location);
	delta->weight++;
}

const struct series *delta_series_of(const struct delta *delta, const struct delta_row *row)
{
	size_t index = (size_t)row->key.owner;

	if (row->key.kind == DELTA_LIVE)
		index = ((const struct delta_process *)table_at(&delta->processes, index))->series;
	return &((const struct delta_series *)table_at(&delta->series, index))->series;
}
