#include "daemon/query/export/scrape_totals.h"

#include <inttypes.h>
#include <pthread.h>

#include "daemon/query/engine/sums.h"
#include "proto/base/clock.h"

/* Beyond either, the totals that were scraped longest ago start again from the stored rows. */
#define MAX_FILTERS 1024
#define MAX_BYTES ((size_t)64 << 20)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int64_t last_serial;
static struct table by_filter = {.key_size = sizeof(struct hash128),
				 .entry_size = sizeof(struct scrape_totals)};

static void put_part(struct buf *out, const char *text)
{
	buf_put_sized(out, text, text ? strlen(text) : 0);
}

static struct scrape_totals *totals_of(const struct request *request, enum group group)
{
	const struct filter *filter = &request->filter;
	struct scrape_totals *totals = NULL;
	struct buf text = {0};
	struct hash128 key;
	bool added;

	buf_printf(&text, "%d %d %" PRId64 " ", group, request->kind, filter->uid);
	put_part(&text, filter->service);
	put_part(&text, filter->host);
	put_part(&text, filter->build);
	for (size_t i = 0; i < filter->label_count; i++)
		put_part(&text, filter->labels[i]);
	key = hash128(text.data, text.size);
	if (!text.failed && (totals = table_insert(&by_filter, &key, &added)) && added) {
		totals->serial = ++last_serial;
		totals->entries = TABLE_OF(struct scrape_entry);
		pprof_init(&totals->pprof);
	}
	buf_free(&text);
	return totals;
}

static void drop(struct scrape_totals *totals)
{
	table_free(&totals->entries);
	buf_free(&totals->names);
	pprof_free(&totals->pprof);
	table_remove(&by_filter, totals);
}

static size_t bytes_of(const struct scrape_totals *totals)
{
	const struct pprof *pprof = &totals->pprof;
	size_t numbered = pprof->strings.count + pprof->functions.count + pprof->locations.count;

	return totals->entries.entries.size + totals->names.size + pprof->tables.size +
	       numbered * 2 * sizeof(struct hash128);
}

static void keep_within_limits(void)
{
	for (;;) {
		struct scrape_totals *oldest = NULL;
		size_t bytes = 0;

		TABLE_FOREACH (struct scrape_totals, totals, &by_filter) {
			bytes += bytes_of(totals);
			oldest = oldest && oldest->used_ms <= totals->used_ms ? oldest : totals;
		}
		if (!oldest || (by_filter.count <= MAX_FILTERS && bytes <= MAX_BYTES))
			return;
		drop(oldest);
	}
}

/* A stack's name changes when better symbols arrive. */
static void name_entry(struct scrape_totals *totals, struct scrape_entry *entry,
		       struct report *report, const struct sum *sum)
{
	struct buf *names = &totals->names;
	size_t start = names->size, size;

	if (sum->name)
		buf_put(names, sum->name, strlen(sum->name) + 1);
	else
		pprof_put_stack(&totals->pprof, names, &report->stacks, sum->context);
	size = names->size - start;
	if (names->failed || reader_failed(report->reader) ||
	    (size == entry->size &&
	     memcmp(names->data + start, names->data + entry->start, size) == 0)) {
		names->size = start;
		return;
	}
	entry->start = start;
	entry->size = size;
}

static bool is_overflow(struct reader *reader, int64_t handle)
{
	struct stored_context context;

	reader_context(reader, handle, &context);
	return context.cut && !context.depth;
}

static void take_sums(struct scrape_totals *totals, const struct sums *sums)
{
	struct report *report = sums->scope->report;

	TABLE_FOREACH (struct scrape_entry, entry, &totals->entries) {
		entry->count.stored = entry->bytes.stored = 0;
		entry->live = (struct tally){0};
	}
	pprof_begin(&totals->pprof, sums->scope);
	TABLE_FOREACH (struct sum, sum, &sums->rows) {
		bool added;
		struct scrape_entry *entry = reader_allocated(
			report->reader, table_insert(&totals->entries, &sum->key, &added));

		if (!entry)
			return;
		if (added && !sum->name)
			entry->is_overflow = is_overflow(report->reader, sum->context);
		entry->lacks_counts |= sum->figures.lacks_counts;
		entry->count.stored = sum->figures.allocated.count;
		entry->bytes.stored = sum->figures.allocated.bytes;
		entry->live = sum->figures.live;
		entry->has_live |= sum->figures.has_live;
		name_entry(totals, entry, report, sum);
	}
}

/* Folding moves figures that were counted already from their stacks to the overflow context. */
static void discount_folded(struct scrape_totals *totals)
{
	struct scrape_entry *overflow = NULL;
	int64_t count = 0, bytes = 0;

	TABLE_FOREACH (struct scrape_entry, entry, &totals->entries) {
		if (entry->is_overflow)
			overflow = entry;
		count = saturating_add(count, MAX(entry->count.seen - entry->count.stored, 0));
		bytes = saturating_add(bytes, MAX(entry->bytes.seen - entry->bytes.stored, 0));
	}
	if (!overflow)
		return;
	overflow->count.seen = saturating_add(overflow->count.seen, count);
	overflow->bytes.seen = saturating_add(overflow->bytes.seen, bytes);
}

static void advance(struct running_total *running, bool counts)
{
	if (counts)
		running->total =
			saturating_add(running->total, MAX(running->stored - running->seen, 0));
	running->seen = running->stored;
}

/*
 * Reads the stored rows from `since_ms` on. If that is the same time as in the last read, any rise
 * is added to the totals. Otherwise the read only sets a new baseline.
 */
static void read_since(struct scrape_totals *totals, struct scope *scope, struct report *report,
		       enum group group, int64_t since_ms)
{
	struct filter filter = report->request->filter;
	struct sums sums;

	filter.since_ms = since_ms;
	scope_open(scope, report, &filter);
	/* Keyed by ids, since handles are used again once their contexts have gone. */
	sums_collect(&sums, scope, (struct keys){report, .group = group}, DETAIL_NONE, NULL);
	take_sums(totals, &sums);
	sums_free(&sums);
	if (reader_failed(report->reader))
		return;
	discount_folded(totals);
	TABLE_FOREACH (struct scrape_entry, entry, &totals->entries) {
		advance(&entry->count, since_ms == totals->since_ms);
		advance(&entry->bytes, since_ms == totals->since_ms);
	}
	totals->since_ms = since_ms;
}

void scrape_totals_write(struct report *report, enum group group, scrape_writer *write)
{
	/* Keep reading yesterday's rows, because late reports may still change them. */
	int64_t yesterday_ms = window_start(report->request->now_ms, DAY_MS) - DAY_MS;
	struct scrape_totals *totals;
	struct scope scope;

	pthread_mutex_lock(&lock);
	if ((totals = reader_allocated(report->reader, totals_of(report->request, group)))) {
		read_since(totals, &scope, report, group, totals->since_ms);
		/* Stop reading older rows, but only once their symbols have been looked up. */
		if (yesterday_ms > totals->since_ms && !report->reader->saw_pending) {
			scope_close(&scope);
			read_since(totals, &scope, report, group, yesterday_ms);
		}
		if (!reader_failed(report->reader) && !totals->names.failed)
			write(totals, &scope);
		scope_close(&scope);
		totals->used_ms = monotonic_ms();
		if ((report->body.failed |= totals->names.failed || totals->pprof.failed))
			drop(totals);
		keep_within_limits();
	}
	pthread_mutex_unlock(&lock);
}
