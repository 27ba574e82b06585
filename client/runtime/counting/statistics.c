#include "client/runtime/counting/statistics.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "client/runtime/core/settings.h"
#include "client/runtime/core/shared.h"
#include "client/runtime/counting/sizes.h"

static struct WIPED_ON_FORK {
	_Atomic bool missed_a_call, missed_a_size;
} statistics;

static bool knows_overhead;

bool statistics_init(void)
{
	runtime_wipe_on_fork(&statistics, sizeof statistics);
	knows_overhead = allocator_is_complete();
	if (!settings.keeps_stats)
		return true;
	settings.table_flags = SHARED_KNOWS_CALLS | SHARED_KNOWS_FREES |
			       (knows_overhead ? SHARED_KNOWS_OVERHEAD : 0);
	return sizes_init();
}

static COLD void note_missed(_Atomic bool *missed, enum shared_flag no_longer_known)
{
	*missed = true;
	if (!settings.has_thread && shared_get())
		shared_set_flags(no_longer_known, false);
}

static struct worker *own_worker(void)
{
	struct worker *worker = worker_get();

	if (UNLIKELY(!worker))
		note_missed(&statistics.missed_a_call, SHARED_KNOWS_CALLS);
	return worker;
}

/* The table gets a copy, so that a count is not lost while the table moves. */
#define PUBLISH(worker, field) \
	__atomic_store_n(&(worker)->shared->field, (worker)->counts.field, __ATOMIC_RELAXED)

void statistics_note_block(void *block, size_t size, usable_size_function *usable_size)
{
	/* tcmalloc allocates in its first call. */
	size_t room = knows_overhead && usable_size ? UNTRACKED(usable_size(block)) : size;
	struct worker *worker = own_worker();

	if (worker)
		statistics_count_malloc(&worker->counts, size, room - MIN(size, room));
	if (worker && worker->shared) {
		PUBLISH(worker, malloced);
		PUBLISH(worker, malloced_overhead);
		if (size <= STATS_LARGEST_CLASSED)
			PUBLISH(worker, by_class[stats_class_of(size)]);
		else
			PUBLISH(worker, malloc_large);
	}
	if (UNLIKELY(!sizes_put(block, size)))
		statistics_miss_frees();
}

void statistics_note_free(int64_t size)
{
	struct worker *worker = size == UNKNOWN ? NULL : own_worker();

	if (worker)
		statistics_count_free(&worker->counts, (size_t)size);
	if (worker && worker->shared) {
		PUBLISH(worker, frees);
		PUBLISH(worker, freed);
	}
}

void statistics_miss_frees(void)
{
	note_missed(&statistics.missed_a_size, SHARED_KNOWS_FREES);
}

void statistics_note_realloc(size_t size)
{
	struct worker *worker = own_worker();

	if (worker) {
		worker->counts.reallocs++;
		worker->counts.realloced += (int64_t)size;
	}
	if (worker && worker->shared) {
		PUBLISH(worker, reallocs);
		PUBLISH(worker, realloced);
	}
}

void statistics_read(struct stats *stats)
{
	bool knows_calls =
		this_process.tracking && settings.keeps_stats && !statistics.missed_a_call;
	struct call_counts calls = {0};

	if (knows_calls)
		workers_add_counts(&calls);
	*stats = stats_of_calls(knows_calls ? &calls : NULL, !statistics.missed_a_size,
				knows_overhead);
	if (knows_calls && heap_is_in_use())
		heap_read_stats(stats);
	stats->resident_bytes = runtime_residency(false).resident_bytes;
}

struct figure {
	char text[24];
};

static struct figure figure(int64_t value, int64_t unit, const char *suffix)
{
	struct figure figure = {"unknown"};

	if (value != UNKNOWN)
		snprintf(figure.text, sizeof figure.text, "%" PRId64 "%s", value / unit, suffix);
	return figure;
}

#define CALLS(value) figure(value, 1, "").text
#define BYTES(value) figure(value, MEBIBYTE, "M").text

void statistics_print(void)
{
	KEEP_ERRNO;
	char classes[STATS_CLASS_COUNT * 26] = "", text[sizeof classes + 1024];
	struct stats stats;
	int size = 0;

	if (this_thread.locked)
		return;
	runtime_enter();
	statistics_read(&stats);
	runtime_leave();
	for (size_t i = 0; i < stats.class_count; i++)
		if (stats.by_class[i])
			size += sprintf(classes + size, "%zu:%" PRId64 "; ", i, stats.by_class[i]);
	size = snprintf(
		text, sizeof text,
		"Stats: %s malloced (%s for overhead) by %s calls\n"
		"Stats: %s realloced by %s calls\n"
		"Stats: %s freed by %s calls\n"
		"Stats: %s really freed by %s calls\n"
		"Stats: %s (%s-%s) mmaped; %s maps, %s unmaps\n"
		"  mallocs by size class: %s\n"
		"Stats: malloc large: %s\n"
		"Stats: %s resident\n",
		BYTES(stats.malloced), BYTES(stats.malloced_overhead), CALLS(stats.mallocs),
		BYTES(stats.realloced), CALLS(stats.reallocs), BYTES(stats.freed),
		CALLS(stats.frees), BYTES(stats.really_freed), CALLS(stats.real_frees),
		BYTES(stats.mmaped == UNKNOWN ? UNKNOWN : MAX(stats.mmaped - stats.munmaped, 0)),
		BYTES(stats.mmaped), BYTES(stats.munmaped), CALLS(stats.mmaps),
		CALLS(stats.munmaps), stats.class_count ? classes : "unknown",
		CALLS(stats.malloc_large), BYTES(stats.resident_bytes));
	if (write(STDERR_FILENO, text, (size_t)size) < 0)
		return;
}
