#include "proto/model/stats.h"

/* Too large a value reads as INT64_MAX, as every counter does. */
static int64_t code_counter(struct coder *coder, int64_t value, int64_t least)
{
	uint64_t bits = code_bits(coder, (uint64_t)value - (uint64_t)least);

	return bits ? saturate(bits + (uint64_t)least) : least;
}

void code_stats(struct coder *coder, struct stats *stats)
{
	uint64_t count = code_bits(coder, STATS_FIELD_COUNT);

	for (size_t i = 0; i < STATS_FIELD_COUNT; i++)
		stats->field[i] =
			i < count ? code_counter(coder, stats->field[i], UNKNOWN) : UNKNOWN;
	for (; count > STATS_FIELD_COUNT && !coder->in.failed; count--)
		code_bits(coder, 0);
	stats->class_count =
		(size_t)code_within(coder, (int64_t)stats->class_count, 0, STATS_CLASS_COUNT);
	for (size_t i = 0; i < STATS_CLASS_COUNT; i++)
		stats->by_class[i] =
			i < stats->class_count ? code_counter(coder, stats->by_class[i], 0) : 0;
}

void call_counts_add(struct call_counts *sum, const struct call_counts *counts)
{
	int64_t *into = (int64_t *)sum;
	const int64_t *from = (const int64_t *)counts;

	for (size_t i = 0; i < sizeof *sum / sizeof *into; i++) {
		int64_t count = __atomic_load_n(&from[i], __ATOMIC_RELAXED);

		into[i] = saturating_add(into[i], MAX(count, 0));
	}
}

struct stats stats_of_calls(const struct call_counts *calls, bool knows_frees, bool knows_overhead)
{
	struct stats stats = {0};

	for (size_t i = 0; i < STATS_FIELD_COUNT; i++)
		stats.field[i] = UNKNOWN;
	if (!calls)
		return stats;
	stats.class_count = STATS_CLASS_COUNT;
	stats.mallocs = stats.malloc_large = calls->malloc_large;
	for (size_t i = 0; i < STATS_CLASS_COUNT; i++) {
		stats.by_class[i] = calls->by_class[i];
		stats.mallocs = saturating_add(stats.mallocs, calls->by_class[i]);
	}
	stats.malloced = calls->malloced;
	stats.reallocs = calls->reallocs;
	stats.realloced = calls->realloced;
	if (knows_overhead)
		stats.malloced_overhead = calls->malloced_overhead;
	/* No block waits in a quarantine, so each free is a real one. */
	if (knows_frees) {
		stats.frees = stats.real_frees = calls->frees;
		stats.freed = stats.really_freed = calls->freed;
	}
	return stats;
}
