#include "daemon/store/write/changes.h"

#include "daemon/store/db/resolutions.h"

struct changes changes_new(void)
{
	return (struct changes){
		.windows = TABLE_OF(struct window_change),
		.live = TABLE_OF(struct live_change),
		.processes = TABLE_OF(struct process_change),
		.checks = TABLE_OF(struct checks_change),
		.imports = TABLE_OF(struct import_change),
		.residencies = TABLE_OF(struct residency_change),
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
	TABLE_FOREACH (struct checks_change, change, &changes->checks) {
		catalog_release(catalog, change->key.window.series);
		catalog_release(catalog, change->key.window.stack);
	}
	TABLE_FOREACH (struct import_change, change, &changes->imports)
		catalog_release(catalog, change->series);
	for (size_t i = 0; i < BUF_COUNT(&changes->totals, struct totals_change); i++)
		catalog_release(catalog,
				BUF_ITEMS(&changes->totals, struct totals_change)[i].stack);
	buf_free(&changes->totals);
	for (size_t i = 0; i < BUF_COUNT(&changes->peaks, struct peak_change); i++)
		catalog_release(catalog, BUF_ITEMS(&changes->peaks, struct peak_change)[i].stack);
	buf_free(&changes->peaks);
	for (size_t i = 0; i < BUF_COUNT(&changes->inherited, struct inherited_change); i++)
		catalog_release(catalog,
				BUF_ITEMS(&changes->inherited, struct inherited_change)[i].stack);
	buf_free(&changes->inherited);
	for (size_t i = 0; i < BUF_COUNT(&changes->dumps, struct dump_change); i++)
		dump_change_clear(&BUF_ITEMS(&changes->dumps, struct dump_change)[i], catalog);
	buf_free(&changes->dumps);
	table_free(&changes->residencies);
	table_free(&changes->checks);
	table_free(&changes->imports);
	table_free(&changes->windows);
	table_free(&changes->live);
	table_free(&changes->processes);
	*changes = changes_new();
}

size_t changes_bytes(const struct changes *changes)
{
	return changes->windows.entries.size + changes->live.entries.size + changes->totals.size +
	       changes->peaks.size + changes->inherited.size + changes->checks.entries.size +
	       changes->imports.entries.size + changes->residencies.entries.size +
	       changes->processes.count *
		       (sizeof(struct process_item) + sizeof(struct process_change)) +
	       changes->buckets * sizeof(int64_t) + changes->dump_bytes;
}

static struct process_change *reserve_process(struct changes *changes, struct process_item *process)
{
	bool added;
	struct process_change *change = table_insert(&changes->processes, &process, &added);

	if (change && added)
		catalog_hold(&process->item);
	return change;
}

bool changes_note_process(struct changes *changes, struct process_item *process)
{
	struct process_change *change = reserve_process(changes, process);

	if (change) {
		change->reported = true;
		change->info = process->info;
	}
	return change;
}

static bool has_window_part(const struct record *record)
{
	return record->allocated.count || !mib_is_empty(&record->freed);
}

static bool has_live_part(const struct record *record)
{
	return record->has_live && record->memory != MEMORY_INHERITED;
}

/* Senders repeat their contexts in one order, so the row after the last is tried first. */
static struct window_change *find_window(struct changes *changes, const struct window_key *key)
{
	struct window_change *change;
	bool added;

	if (changes->next_window < changes->windows.count) {
		change = table_at(&changes->windows, changes->next_window);
		if (memcmp(&change->key, key, sizeof *key) == 0)
			return change;
	}
	if (!(change = table_insert(&changes->windows, key, &added)))
		return NULL;
	if (added) {
		catalog_hold(&key->series->item);
		catalog_hold(&key->stack->item);
	}
	changes->next_window = table_index(&changes->windows, change);
	return change;
}

static bool reserve_window(struct changes *changes, const struct window_key *key,
			   struct received_record *received)
{
	struct window_change *change = find_window(changes, key);
	size_t buckets = received->record.freed.buckets;

	if (!change)
		return false;
	/* The merge comes after all rows are found, and by then this one is in the CPU's cache. */
	prefetch(change, sizeof *change);
	received->window_index = changes->next_window++;
	if (!buckets)
		return true;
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

static bool reserve_checks(struct changes *changes, const struct window_key *window,
			   struct received_record *received)
{
	struct checks_key key = {*window, received->record.checks.kind};
	bool added;
	struct checks_change *change = table_insert(&changes->checks, &key, &added);

	if (!change)
		return false;
	if (added) {
		catalog_hold(&window->series->item);
		catalog_hold(&window->stack->item);
	}
	received->checks_index = table_index(&changes->checks, change);
	return true;
}

static void merge(struct changes *changes, const struct wire_batch *batch,
		  struct received_record *received)
{
	struct record *record = &received->record;

	if (has_window_part(record) && !batch->is_totals) {
		struct window_change *change = table_at(&changes->windows, received->window_index);

		tally_add(&change->allocated, &record->allocated);
		mib_merge(&change->freed, &record->freed);
	}
	if (record->checks.count) {
		struct checks_change *change = table_at(&changes->checks, received->checks_index);

		change->count = saturating_add(change->count, record->checks.count);
	}
	if (has_live_part(record)) {
		struct live_change *change = table_at(&changes->live, received->live_index);

		changes->buckets += record->held.buckets - change->held.buckets;
		mib_clear(&change->held);
		*change = (struct live_change){change->key,    true,	     batch->number,
					       batch->time_ms, record->live, record->held};
		record->held = (struct mib){0};
	}
}

/* `process` is NULL for an import. */
static bool add_records(struct changes *changes, struct series_item *series,
			struct process_item *process, const struct wire_batch *batch,
			int64_t window_ms, struct received_record *records, size_t count)
{
	int64_t start_ms = window_start(batch->time_ms, window_ms);

	for (struct received_record *each = records; each < records + count; each++) {
		struct window_key window = {series, each->stack, start_ms, each->record.memory};
		struct live_key live = {process, each->stack, start_ms, each->record.memory};

		if ((has_window_part(&each->record) && !batch->is_totals &&
		     !reserve_window(changes, &window, each)) ||
		    (has_live_part(&each->record) && !reserve_live(changes, &live, each)) ||
		    (each->record.checks.count && !reserve_checks(changes, &window, each)))
			return false;
	}
	for (size_t i = 0; i < count; i++)
		merge(changes, batch, &records[i]);
	return true;
}

/* Room for them is reserved. */
static void add_totals(struct changes *changes, struct process_item *process, int64_t start_ms,
		       const struct received_record *records, size_t count)
{
	for (const struct received_record *each = records; each < records + count; each++) {
		struct totals_change change = {process,
					       each->stack,
					       each->record.stack,
					       start_ms,
					       each->record.allocated,
					       each->record.freed,
					       each->record.memory};

		if (each->record.peak_part || change.memory == MEMORY_INHERITED)
			continue;
		change.freed.histogram = NULL;
		change.freed.buckets = 0;
		catalog_hold(&each->stack->item);
		buf_put(&changes->totals, &change, sizeof change);
	}
}

static bool reserve_peaks(struct changes *changes, const struct received_record *records,
			  size_t count)
{
	size_t peaks = 0;

	for (size_t i = 0; i < count; i++)
		peaks += records[i].record.peak_part != PEAK_NONE;
	if (peaks)
		buf_reserve(&changes->peaks, peaks * sizeof(struct peak_change));
	return buf_settle(&changes->peaks, changes->peaks.size);
}

/* A peak is dated within the life of its process. */
static void add_peaks(struct changes *changes, struct process_item *process, int64_t latest_ms,
		      const struct received_record *records, size_t count)
{
	for (const struct received_record *each = records; each < records + count; each++) {
		struct peak_change change = {process, each->stack, each->record.peak_part,
					     each->record.peak};

		if (!change.part)
			continue;
		change.peak.time_ms =
			MIN(MAX(change.peak.time_ms, process->info.started_ms), latest_ms);
		if (change.stack)
			catalog_hold(&change.stack->item);
		buf_put(&changes->peaks, &change, sizeof change);
	}
}

static bool reserve_inherited(struct changes *changes, const struct received_record *records,
			      size_t count)
{
	size_t wanted = 0;

	for (size_t i = 0; i < count; i++)
		wanted += records[i].record.memory == MEMORY_INHERITED;
	if (wanted)
		buf_reserve(&changes->inherited, wanted * sizeof(struct inherited_change));
	return buf_settle(&changes->inherited, changes->inherited.size);
}

static void add_inherited(struct changes *changes, struct process_item *process, int64_t time_ms,
			  const struct received_record *received)
{
	struct inherited_change change = {process, received->stack, received->record.stack, time_ms,
					  .live = received->record.live};

	memcpy(change.origin, received->record.origin, sizeof change.origin);
	catalog_hold(&received->stack->item);
	buf_put(&changes->inherited, &change, sizeof change);
}

/* Runtimes of the first release send RSS alone, among their statistics. */
static struct residency residency_in(const struct wire_status *status)
{
	return status->has_residency
		       ? status->residency
		       : residency_of(status->has_stats ? status->stats.resident_bytes : UNKNOWN);
}

bool changes_add_batch(struct changes *changes, struct process_item *process,
		       const struct wire_batch *batch, int64_t window_ms,
		       struct received_record *records, size_t count)
{
	struct process_change *change = reserve_process(changes, process);
	struct residency_key key = {process, window_start(batch->time_ms, window_ms)};
	struct residency residency = residency_in(&batch->status);
	struct residency_change *measured = NULL;

	if (residency.resident_bytes != UNKNOWN &&
	    !(measured = table_insert(&changes->residencies, &key, NULL)))
		return false;
	if (batch->is_totals)
		buf_reserve(&changes->totals, count * sizeof(struct totals_change));
	if (!buf_settle(&changes->totals, changes->totals.size) || !change ||
	    !reserve_peaks(changes, records, count) ||
	    !reserve_inherited(changes, records, count) ||
	    !add_records(changes, process->series, process, batch, window_ms, records, count))
		return false;
	if (batch->is_totals)
		add_totals(changes, process, window_start(batch->time_ms, window_ms), records,
			   count);
	add_peaks(changes, process, batch->time_ms, records, count);
	for (size_t i = 0; i < count; i++)
		if (records[i].record.memory == MEMORY_INHERITED)
			add_inherited(changes, process, batch->time_ms, &records[i]);
	if (measured)
		*measured = (struct residency_change){key, true, batch->time_ms, residency};
	if (batch->status.has_stats) {
		change->has_stats = true;
		change->stats = batch->status.stats;
	}
	return true;
}

bool changes_add_import(struct changes *changes, const struct import_change *import,
			int64_t window_ms, struct received_record *records, size_t count)
{
	struct import_change *change = table_insert(&changes->imports, &import->key, NULL);

	if (!change)
		return false;
	if (!add_records(changes, import->series, NULL,
			 &(struct wire_batch){.time_ms = import->time_ms}, window_ms, records,
			 count)) {
		table_remove(&changes->imports, change);
		return false;
	}
	*change = *import;
	catalog_hold(&import->series->item);
	return true;
}

bool changes_add_dump(struct changes *changes, const struct import_change *import,
		      struct dump_change *dump)
{
	if (!reserve_process(changes, dump->process) ||
	    !buf_push(&changes->dumps, dump, sizeof *dump))
		return false;
	if (!changes_add_import(changes, import, dump->window_ms, &(struct received_record){0},
				0)) {
		changes->dumps.size -= sizeof *dump;
		return false;
	}
	changes->dump_bytes += sizeof *dump + dump_change_bytes(dump);
	*dump = (struct dump_change){0};
	return true;
}
