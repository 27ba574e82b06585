#include "client/runtime/counting/statistics.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "client/runtime/core/settings.h"
#include "client/runtime/counting/sizes.h"
#include "proto/transport/mapping.h"

static struct WIPED_ON_FORK {
	_Atomic bool missed_a_call, missed_a_size;
} statistics;

static bool knows_overhead;

void statistics_init(void)
{
	runtime_wipe_on_fork(&statistics, sizeof statistics);
	knows_overhead = allocator_is_complete();
}

static struct stats *own_counts(void)
{
	struct worker *worker = worker_get();

	if (UNLIKELY(!worker))
		statistics.missed_a_call = true;
	return worker ? &worker->counts : NULL;
}

void statistics_note_block(void *block, size_t size, usable_size_function *usable_size)
{
	/* tcmalloc allocates when it is first asked. */
	size_t room = knows_overhead && usable_size ? UNTRACKED(usable_size(block)) : size;
	struct stats *counts = own_counts();

	if (counts)
		statistics_count_malloc(counts, size, room - MIN(size, room));
	if (UNLIKELY(!sizes_put(block, size)))
		statistics.missed_a_size = true;
}

void statistics_note_free(int64_t size)
{
	struct stats *counts = size == UNKNOWN ? NULL : own_counts();

	if (counts)
		statistics_count_free(counts, (size_t)size);
}

void statistics_miss_frees(void)
{
	statistics.missed_a_size = true;
}

void statistics_note_realloc(size_t size)
{
	struct stats *counts = own_counts();

	if (counts) {
		counts->reallocs++;
		counts->realloced += (int64_t)size;
	}
}

/* Of this thread, because the main one has no memory once it has left. */
static int64_t resident_bytes(void)
{
	char text[128], *resident;
	int fd = mapping_open("/proc/thread-self/statm");
	ssize_t size = fd < 0 ? -1 : read(fd, text, sizeof text - 1);

	if (fd >= 0)
		close(fd);
	text[MAX(size, 0)] = '\0';
	resident = strchr(text, ' ');
	return resident ? strtol(resident, NULL, 10) * (int64_t)PAGE_BYTES : UNKNOWN;
}

static void read_calls(struct stats *stats)
{
	workers_add_counts(stats);
	stats->class_count = STATS_CLASS_COUNT;
	stats->mallocs = stats->malloc_large;
	for (size_t i = 0; i < STATS_CLASS_COUNT; i++)
		stats->mallocs += stats->by_class[i];
	if (statistics.missed_a_size)
		stats->frees = stats->freed = UNKNOWN;
	/* No block waits in a quarantine. */
	stats->real_frees = stats->frees;
	stats->really_freed = stats->freed;
	if (!knows_overhead)
		stats->malloced_overhead = UNKNOWN;
	if (heap_is_in_use())
		heap_read_stats(stats);
	else
		stats->mmaps = stats->mmaped = stats->munmaps = stats->munmaped = UNKNOWN;
}

void statistics_read(struct stats *stats)
{
	*stats = (struct stats){0};
	if (this_process.tracking && settings.keeps_stats && !statistics.missed_a_call)
		read_calls(stats);
	else
		for (size_t i = 0; i < STATS_FIELD_COUNT; i++)
			stats->field[i] = UNKNOWN;
	stats->resident_bytes = resident_bytes();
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
