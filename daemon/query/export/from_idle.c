#include "daemon/query/export/from_idle.h"

#include <stdlib.h>

#include "daemon/query/engine/idle.h"
#include "daemon/query/engine/kinds.h"

/* No block of a cold context was in use for more than a quarter of the mean lifetime. */
#define LIFETIMES_PER_BUSY_TIME 4
/*
 * In hundredths of an access per byte per second. It is below clang's hot, yet so far above cold
 * that where two contexts have the same source lines, their merge is not cold either.
 */
#define BUSY_DENSITY 50000

/* Of a context's watched blocks, freed or live. */
struct evidence {
	int64_t blocks, longest_busy_ms;
	struct tally allocated, live;
};

static void add_evidence(void *argument, const struct series *series, const struct reading *reading)
{
	struct from_idle *idle = argument;
	const struct sum *row = sums_row_of(idle->sums, series, reading->context);
	struct evidence *evidence;

	if (!row)
		return;
	evidence = &idle->evidence[table_index(&idle->sums->rows, row)];
	tally_add(&evidence->allocated, &reading->allocated);
	tally_add(&evidence->live, &reading->live);
	if (mib_is_empty(&reading->mib))
		return;
	evidence->blocks = saturating_add(evidence->blocks, MAX(reading->mib.AllocCount, 0));
	evidence->longest_busy_ms =
		MAX(evidence->longest_busy_ms,
		    reading->mib.MaxLifetime == UNKNOWN ? INT64_MAX : reading->mib.MaxLifetime);
}

void from_idle_read(struct from_idle *idle, struct sums *sums)
{
	struct report *report = sums->scope->report;

	*idle = (struct from_idle){
		.sums = sums,
		.evidence = reader_allocated(report->reader,
					     calloc(sums->rows.count + 1, sizeof *idle->evidence))};
	if (!idle->evidence)
		return;
	kinds_switch(report, MEMORY_WATCHED);
	scope_read(sums->scope, &(struct scan){.detail = DETAIL_ALL}, add_evidence, idle);
	kinds_switch(report, MEMORY_HEAP);
}

void from_idle_free(struct from_idle *idle)
{
	free(idle->evidence);
}

/* Where every block is a sample, as large ones are, a single one is enough. */
static bool has_enough_samples(const struct evidence *evidence, const struct mib *all)
{
	int64_t samples = MAX(evidence->allocated.samples, evidence->live.samples);

	return samples >= MIN(FROM_IDLE_LEAST_SAMPLES, all->AllocCount);
}

static bool lay_idle(const struct evidence *evidence, const struct mib *all, int64_t idle_ms)
{
	int64_t lifetime_ms = all->TotalLifetime / all->AllocCount;

	return evidence->blocks &&
	       evidence->longest_busy_ms <= lifetime_ms / LIFETIMES_PER_BUSY_TIME &&
	       lifetime_ms - evidence->longest_busy_ms >= idle_ms;
}

static void set_accesses(struct mib *mib, int64_t density)
{
	int64_t seconds = MAX(mib->TotalLifetime / mib->AllocCount / SECOND_MS, 1);
	int64_t per_byte = saturating_multiply(density, seconds);

	mib->MinAccessCount = mib->MaxAccessCount =
		saturating_multiply(per_byte / 100, mib->TotalSize / mib->AllocCount);
	mib->TotalAccessCount = saturating_multiply(mib->MinAccessCount, mib->AllocCount);
	mib->MinAccessDensity = mib->MaxAccessDensity = per_byte;
	mib->TotalAccessDensity = saturating_multiply(per_byte, mib->AllocCount);
	mib->MinLifetimeAccessDensity = mib->MaxLifetimeAccessDensity = density;
	mib->TotalLifetimeAccessDensity = saturating_multiply(density, mib->AllocCount);
}

/* The asker has chosen what is long enough with --idle-for, so clang's own threshold must pass. */
static void lengthen_lifetimes(struct mib *mib, int64_t least_ms)
{
	mib->MinLifetime = MAX(mib->MinLifetime, least_ms);
	mib->MaxLifetime = MAX(mib->MaxLifetime, least_ms);
	mib->TotalLifetime =
		MAX(mib->TotalLifetime, saturating_multiply(least_ms, mib->AllocCount));
}

const struct mib *from_idle_derive(struct from_idle *idle, const struct full_row *row)
{
	const struct request *request = idle->sums->scope->report->request;
	const struct sum *sum = sums_find(idle->sums, &row->sum.key);
	const struct evidence *evidence;
	struct mib *mib = &idle->derived;
	bool is_cold;

	if (!sum || !idle->evidence || !scope_has_idle(idle->sums->scope) ||
	    row->mib.AllocCount <= 0 || row->mib.TotalSize == UNKNOWN ||
	    row->mib.TotalLifetime == UNKNOWN)
		return NULL;
	evidence = &idle->evidence[table_index(&idle->sums->rows, sum)];
	*mib = row->mib;
	mib->histogram = NULL;
	mib->buckets = 0;
	is_cold = lay_idle(evidence, mib, idle_for_ms(request));
	if (is_cold && !has_enough_samples(evidence, mib)) {
		idle->undersampled++;
		is_cold = false;
	}
	/* With a second to spare, since clang divides in single precision. */
	if (is_cold)
		lengthen_lifetimes(mib,
				   saturating_add(request->thresholds.cold_lifetime_ms, SECOND_MS));
	set_accesses(mib, is_cold ? 0 : BUSY_DENSITY);
	return mib;
}
