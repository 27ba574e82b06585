#include "daemon/store/changes.h"

#include "daemon/store/resolutions.h"

struct changes changes_new(void)
{
	return (struct changes){
		.windows = TABLE_OF(struct window_change),
		.live = TABLE_OF(struct live_change),
		.processes = TABLE_OF(struct process_change),
	};
}

void changes_clear(struct changes *changes, struct catalog *catalog)
{
	TABLE_FOREACH (struct window_change, change, &changes->windows) {
		mib_clear(&change->freed);
		catalog_release(catalog, change->key.series);
		catalog_release(catalog, change->key.stack);
	}
	TABLE_FOREACH (struct live_change, change, &changes->live) {
		mib_clear(&change->held);
		catalog_release(catalog, change->key.stack);
	}
	TABLE_FOREACH (struct process_change, change, &changes->processes)
		catalog_release(catalog, change->key);
	table_free(&changes->windows);
	table_free(&changes->live);
	table_free(&changes->processes);
	*changes = changes_new();
}

size_t changes_bytes(const struct changes *changes)
{
	return changes->windows.entries.size + changes->live.entries.size +
	       changes->processes.count * (sizeof(struct process) + sizeof(struct process_change)) +
	       changes->buckets * sizeof(int64_t);
}

static struct process_change *reserve_process(struct changes *changes, struct process *process)
{
	bool added;
	struct process_change *change = table_insert(&changes->processes, &process, &added);

	if (change && added)
		catalog_hold(&process->item);
	return change;
}

bool changes_note_process(struct changes *changes, struct process *process)
{
	struct process_change *change = reserve_process(changes, process);

	if (change) {
		change->reported = true;
		change->status = process->status;
	}
	return change;
}

static bool has_window_part(const struct record *record)
{
	return record->allocated.count || !mib_is_empty(&record->freed);
}

static bool reserve_window(struct changes *changes, const struct window_key *key,
			   struct received_record *received)
{
	bool added;
	struct window_change *change = table_insert(&changes->windows, key, &added);
	size_t buckets = received->record.freed.buckets;

	if (!change)
		return false;
	if (added) {
		catalog_hold(&key->series->item);
		catalog_hold(&key->stack->item);
	}
	received->window_index = table_index(&changes->windows, change);
	if (buckets > change->freed.buckets)
		changes->buckets += buckets - change->freed.buckets;
	return mib_reserve_buckets(&change->freed, buckets);
}

static bool reserve_live(struct changes *changes, const struct live_key *key,
			 struct received_record *received)
{
	bool added;
	struct live_change *change = table_insert(&changes->live, key, &added);

	if (!change)
		return false;
	if (added)
		catalog_hold(&key->stack->item);
	received->live_index = table_index(&changes->live, change);
	return true;
}

static void merge(struct changes *changes, int64_t time_ms, struct received_record *received)
{
	struct record *record = &received->record;

	if (has_window_part(record)) {
		struct window_change *change = table_at(&changes->windows, received->window_index);

		tally_add(&change->allocated, &record->allocated);
		mib_merge(&change->freed, &record->freed);
	}
	if (record->has_live) {
		struct live_change *change = table_at(&changes->live, received->live_index);

		changes->buckets += record->held.buckets - change->held.buckets;
		mib_clear(&change->held);
		*change = (struct live_change){change->key, true, time_ms, record->live,
					       record->held};
		record->held = (struct mib){0};
	}
}

bool changes_add_batch(struct changes *changes, struct process *process,
		       const struct wire_batch *batch, int64_t window_ms,
		       struct received_record *records, size_t count)
{
	int64_t start_ms = window_start(batch->time_ms, window_ms);
	struct process_change *change = reserve_process(changes, process);

	if (!change)
		return false;
	for (struct received_record *each = records; each < records + count; each++) {
		struct window_key window = {process->series, each->stack, start_ms};
		struct live_key live = {process, each->stack, start_ms};

		if ((has_window_part(&each->record) && !reserve_window(changes, &window, each)) ||
		    (each->record.has_live && !reserve_live(changes, &live, each)))
			return false;
	}
	for (size_t i = 0; i < count; i++)
		merge(changes, batch->time_ms, &records[i]);
	if (batch->status.has_stats) {
		change->has_stats = true;
		change->stats = batch->status.stats;
	}
	return true;
}
