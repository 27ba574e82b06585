/* The allocator statistics of each process, of each service, and of all that matched. */
#include <stdlib.h>

#include "daemon/query/engine/empty.h"
#include "daemon/query/engine/json.h"
#include "daemon/query/engine/kinds.h"
#include "daemon/query/engine/resident.h"

struct entry {
	struct process process; /* without its texts */
	struct stats stats;
	/* These are read only when they are first needed. */
	bool has_memory;
	struct residency residency;
	struct tally live;
	int64_t mapped_bytes;
};

struct listing {
	struct reader *reader;
	struct buf entries;
	bool matched; /* some process, with statistics or without */
};

/* Counters are summed over all processes. Memory is summed over the running ones only. */
struct usage {
	int64_t processes, running;
	struct stats stats;
	struct tally live;
	struct resident_sum resident;
	int64_t mapped_bytes;
};

static void list_process(void *argument, const struct process *process)
{
	struct listing *listing = argument;
	struct entry entry = {.process = *process};

	listing->matched = true;
	entry.process.program = NULL;
	if (READ(stats, listing->reader, process, &entry.stats))
		reader_push(listing->reader, &listing->entries, &entry, sizeof entry);
}

static bool is_running(const struct entry *entry)
{
	return entry->process.ended_ms == UNKNOWN;
}

/* The running ones, the largest first; then those that ended last. */
static int by_relevance(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	if (a->process.ended_ms != b->process.ended_ms)
		return ORDER((uint64_t)b->process.ended_ms, (uint64_t)a->process.ended_ms);
	if (is_running(a) && a->stats.resident_bytes != b->stats.resident_bytes)
		return ORDER(b->stats.resident_bytes, a->stats.resident_bytes);
	return process_order(&a->process, &b->process);
}

static int compare_services(const struct entry *a, const struct entry *b)
{
	return strcmp(a->process.series->service, b->process.series->service);
}

static int by_service(const void *left, const void *right)
{
	int order = compare_services(left, right);

	return order ? order : by_relevance(left, right);
}

static void read_memory(struct scope *scope, struct entry *entry)
{
	if (entry->has_memory)
		return;
	entry->has_memory = true;
	entry->live = scope_last_level(scope, &entry->process);
	entry->mapped_bytes = scope_last_mapped(scope, &entry->process);
	entry->residency = resident_last(scope->report->reader, &entry->process);
	/* The first release stored RSS alone, among the statistics. */
	if (entry->residency.resident_bytes == UNKNOWN)
		entry->residency = residency_of(entry->stats.resident_bytes);
}

/* The entries are in order of relevance. If none runs, the memory is that of the last to end. */
static struct usage add_up(struct scope *scope, struct entry *entries, size_t count)
{
	struct usage sum = {.processes = (int64_t)count, .stats.class_count = STATS_CLASS_COUNT};

	for (struct entry *entry = entries; entry < entries + count; entry++) {
		struct stats stats = entry->stats;

		sum.running += is_running(entry);
		if (is_running(entry) || entry == entries) {
			read_memory(scope, entry);
			tally_add(&sum.live, &entry->live);
			resident_add(&sum.resident, &entry->residency);
			sum.mapped_bytes = add_known(sum.mapped_bytes, entry->mapped_bytes);
		}
		for (size_t i = 0; i < STATS_FIELD_COUNT; i++)
			sum.stats.field[i] = add_known(sum.stats.field[i], stats.field[i]);
		for (size_t i = 0; i < stats.class_count; i++)
			sum.stats.by_class[i] = add_known(sum.stats.by_class[i], stats.by_class[i]);
		if (!stats.class_count)
			sum.stats.class_count = 0;
	}
	sum.stats.resident_bytes = resident_parts_of(&sum.resident)->all;
	return sum;
}

static json_t *classes_to_json(const struct stats *stats)
{
	json_t *classes = stats->class_count ? json_array() : json_null();

	for (size_t i = 1; i < stats->class_count; i++)
		if (stats->by_class[i])
			json_array_append_new(
				classes, json_pack("{sI sI sI}", "min_size",
						   (json_int_t)stats_class_size(i - 1) + (i > 1),
						   "max_size", (json_int_t)stats_class_size(i),
						   "mallocs", (json_int_t)stats->by_class[i]));
	return classes;
}

/* Tracked bytes beyond all anonymous memory cannot be resident, so the parts always add up. */
static json_t *parts_to_json(const struct usage *sum)
{
	const struct resident_parts *parts = resident_parts_of(&sum->resident);
	int64_t heap = MIN(sum->live.bytes, parts->anonymous);

	return json_pack("{ss so so so so so so so}", "basis",
			 resident_uses_pss(&sum->resident) ? "pss" : "rss", "rss_bytes",
			 optional_to_json(sum->resident.rss.all), "heap_bytes",
			 optional_to_json(heap), "other_anonymous_bytes",
			 optional_to_json(heap == UNKNOWN ? UNKNOWN : parts->anonymous - heap),
			 "file_bytes", optional_to_json(parts->file), "shared_bytes",
			 optional_to_json(parts->shared), "swap_bytes",
			 optional_to_json(parts->swap), "mapped_bytes",
			 optional_to_json(sum->mapped_bytes));
}

/* Adds the figures to an object, and returns that. */
static json_t *with_usage(json_t *object, const struct usage *sum)
{
	int64_t resident = sum->stats.resident_bytes;

#define X(name) json_object_set_new(object, #name, optional_to_json(sum->stats.name));
	STATS_FIELDS(X)
#undef X
	json_object_set_new(object, "live_bytes", json_integer(sum->live.bytes));
	json_object_set_new(object, "gap_bytes",
			    resident == UNKNOWN ? json_null()
						: json_integer(resident - sum->live.bytes));
	json_object_set_new(
		object, "standard_error",
		json_pack("{so so}", "live_bytes", standard_error_to_json(sum->live.bytes_variance),
			  "gap_bytes",
			  standard_error_to_json(resident == UNKNOWN ? -1
								     : sum->live.bytes_variance)));
	json_object_set_new(object, "size_classes", classes_to_json(&sum->stats));
	json_object_set_new(object, "resident", parts_to_json(sum));
	return object;
}

static json_t *process_to_json(struct scope *scope, struct entry *entry)
{
	const struct process *process = &entry->process;
	const struct residency *residency = &entry->residency;
	struct usage sum = add_up(scope, entry, 1);
	json_t *row = with_usage(
		json_pack("{ss so ss ss sI sb so}", "id", process_id_of(process).text, "pid",
			  optional_to_json(process->pid), "service", process->series->service,
			  "host", process->series->host, "sample_bytes",
			  (json_int_t)process->series->sample_bytes, "running", is_running(entry),
			  "reported", time_to_json(process->reported_ms)),
		&sum);

	json_object_set_new(row, "proportional_bytes",
			    optional_to_json(residency_pss_bytes(residency)));
	json_object_set_new(row, "title",
			    optional_text_to_json(residency->title[0] ? residency->title : NULL));
	return row;
}

static json_t *sum_to_json(json_t *object, struct usage sum)
{
	json_object_set_new(object, "processes", json_integer(sum.processes));
	json_object_set_new(object, "running_processes", json_integer(sum.running));
	return with_usage(object, &sum);
}

static json_t *services_to_json(struct scope *scope, struct entry *entries, size_t count)
{
	json_t *services = json_array();

	if (count)
		qsort(entries, count, sizeof *entries, by_service);
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && compare_services(&entries[first], &entries[end]) == 0)
			end++;
		json_array_append_new(services,
				      sum_to_json(json_pack("{ss}", "service",
							    entries[first].process.series->service),
						  add_up(scope, &entries[first], end - first)));
	}
	return services;
}

static int report_stats(struct report *report)
{
	const struct request *request = report->request;
	struct listing listing = {.reader = report->reader};
	struct entry *entries;
	struct usage total;
	struct scope scope;
	size_t count;

	scope_open(&scope, report, &request->filter);
	scope_processes(&scope, list_process, &listing);
	entries = BUF_ITEMS(&listing.entries, struct entry);
	if ((count = BUF_COUNT(&listing.entries, struct entry)))
		qsort(entries, count, sizeof *entries, by_relevance);
	for (size_t i = 0; i < rows_shown(report, count); i++)
		rows_put(report, process_to_json(&scope, &entries[i]));
	total = add_up(&scope, entries, count);
	resident_warn(report, &total.resident);
	report->result =
		json_pack("{so so so}", "range", range_to_json(&scope.range, request->now_ms),
			  "warnings", warnings_to_json(report, scope.dropped), "total",
			  count ? sum_to_json(json_object(), total) : json_null());
	json_object_set_new(report->result, "services", services_to_json(&scope, entries, count));
	if (!listing.matched)
		empty_add(report, &request->filter);
	rows_end(report, count);
	buf_free(&listing.entries);
	scope_close(&scope);
	return 0;
}

ROUTE(stats) = {"GET", "/v1/stats", STATS_TAKES, report_stats, NULL};
