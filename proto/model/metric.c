#include "proto/model/metric.h"

#include <string.h>

#define LIVE_HINT \
	"live figures are those of processes that still run at the end of the range; for ended ones, choose unfreed-bytes or peak-bytes"
#define OTHER_HINT "choose another metric"

struct figures figures_new(bool has_allocated, bool has_live)
{
	return (struct figures){
		.has_allocated = has_allocated, .has_live = has_live, .accesses = UNKNOWN};
}

void figures_add_mib(struct figures *figures, const struct mib *mib)
{
	figures->blocks = add_known(figures->blocks, mib->AllocCount);
	figures->lifetime_ms = add_known(figures->lifetime_ms, mib->TotalLifetime);
	if (mib->TotalAccessCount != UNKNOWN)
		figures->accesses =
			saturating_add(MAX(figures->accesses, 0), mib->TotalAccessCount);
}

static struct measurement bytes_of(const struct figures *figures, const struct tally *tally,
				   bool is_known)
{
	return (struct measurement){is_known ? tally->bytes : UNKNOWN, 1,
				    figures->lacks_errors ? -1 : tally->bytes_variance, tally};
}

static struct measurement blocks_of(const struct figures *figures, const struct tally *tally,
				    bool is_known)
{
	return (struct measurement){is_known && !figures->lacks_counts ? tally->count : UNKNOWN, 1,
				    figures->lacks_errors ? -1 : tally->count_variance, tally};
}

static struct measurement of_moment(const struct figures *figures, const struct metric *metric)
{
	return bytes_of(figures, &figures->moment,
			figures->moment_metric == metric && figures->has_moment);
}

/* Known if any byte was judged, or if there was none to judge. */
static struct measurement of_idle(const struct figures *figures)
{
	const struct idle_figures *idle = &figures->idle;

	return bytes_of(figures, &idle->idle,
			idle->watched_bytes > idle->unknown_bytes ||
				(idle->is_tracked && !idle->unknown_bytes && !figures->live.bytes));
}

/* A MIB carries no variance, so that is known only where nothing was sampled. */
static struct measurement of_mibs(const struct figures *figures, int64_t amount, int64_t items)
{
	bool is_sampled = figures->allocated.count_variance > 0 || figures->live.count_variance > 0;

	return (struct measurement){items > 0 ? amount : UNKNOWN, items, is_sampled ? -1 : 0, NULL};
}

/* Defines a metric. How to read it is an expression in `figures`. */
#define METRIC(id, reading, ...)                                           \
	static struct measurement read_##id(const struct figures *figures) \
	{                                                                  \
		return reading;                                            \
	}                                                                  \
	const struct metric metric_##id = {name_##id, #id, .read = read_##id, __VA_ARGS__}

#define X(id, name) static const char name_##id[] = name;
METRICS(X, X)
#undef X

METRIC(alloc_bytes, bytes_of(figures, &figures->allocated, figures->has_allocated),
       .column = "ALLOCATED", .title = "Allocated", .unit = UNIT_BYTES, .kind = METRIC_ADDS,
       .position = 1, .pprof_type = "alloc_space", .for_one_process = &metric_live_bytes,
       .missing_hint = OTHER_HINT);

METRIC(allocs, blocks_of(figures, &figures->allocated, figures->has_allocated), .column = "ALLOCS",
       .title = "Allocations", .unit = UNIT_BLOCKS, .kind = METRIC_ADDS, .position = 0,
       .pprof_type = "alloc_objects", .for_one_process = &metric_live_objects,
       .missing_hint = OTHER_HINT);

METRIC(live_bytes, bytes_of(figures, &figures->live, figures->has_live), .column = "LIVE",
       .title = "Live", .unit = UNIT_BYTES, .kind = METRIC_LEVEL, .position = 3,
       .pprof_type = "inuse_space", .missing_hint = LIVE_HINT);

METRIC(live_objects, blocks_of(figures, &figures->live, figures->has_live), .column = "BLOCKS",
       .title = "Live blocks", .unit = UNIT_BLOCKS, .kind = METRIC_LEVEL, .position = 2,
       .pprof_type = "inuse_objects", .missing_hint = LIVE_HINT);

METRIC(peak_bytes, of_moment(figures, &metric_peak_bytes), .column = "PEAK", .title = "Peak",
       .unit = UNIT_BYTES, .kind = METRIC_PEAK, .position = 6, .pprof_type = "peak_space",
       .missing_hint =
	       "imports, the library, builds that count accesses, --idle and the first release keep no peaks");

METRIC(unfreed_bytes, of_moment(figures, &metric_unfreed_bytes), .column = "UNFREED",
       .title = "Unfreed", .unit = UNIT_BYTES, .kind = METRIC_AT_END, .position = 7,
       .pprof_type = "unfreed_space",
       .missing_hint = "it is what the processes that ended in the range held at their end");

METRIC(idle_bytes, of_idle(figures), .column = "IDLE", .title = "Idle", .unit = UNIT_BYTES,
       .kind = METRIC_LEVEL, .position = 8, .pprof_type = "idle_space",
       .missing_hint =
	       "it is the part of live-bytes that nothing has touched for --idle-for, in programs that run under 'memprofctl run --idle'");

METRIC(accesses, of_mibs(figures, figures->accesses, 1), .column = "ACCESSES", .title = "Accesses",
       .unit = UNIT_ACCESSES, .kind = METRIC_ADDS, .needs_mibs = true, .position = 4,
       .pprof_type = "accesses",
       .missing_hint = "only a build with 'memprofctl flags' counts accesses");

METRIC(lifetime, of_mibs(figures, figures->lifetime_ms, figures->blocks), .column = "LIFETIME",
       .title = "Lifetime", .unit = UNIT_MILLISECONDS, .kind = METRIC_MEAN, .needs_mibs = true,
       .position = 5, .missing_hint = OTHER_HINT);

const struct metric metric_resident_bytes = {RESIDENT_METRIC_NAME, "resident_bytes",
					     "RESIDENT",	   "Resident",
					     UNIT_BYTES,	   .kind = METRIC_LEVEL};

#define X(id, name) &metric_##id,
const struct metric *const metrics[] = {METRICS(X, X) NULL};
#undef X

const struct metric *metric_named(const char *name)
{
	METRIC_FOREACH (metric)
		if (name && strcmp(metric->name, name) == 0)
			return metric;
	return name && strcmp(name, RESIDENT_METRIC_NAME) == 0 ? &metric_resident_bytes : NULL;
}

const struct metric *metric_at(size_t position)
{
	METRIC_FOREACH (metric)
		if (metric->position == position)
			return metric;
	return NULL;
}

int64_t metric_value(const struct metric *metric, const struct figures *figures)
{
	struct measurement measured = metric->read(figures);

	return metric->kind == METRIC_MEAN && measured.amount != UNKNOWN
		       ? measured.amount / measured.items
		       : measured.amount;
}

const char *metric_unit_name(enum metric_unit unit)
{
	switch (unit) {
	case UNIT_BYTES:
		return "bytes";
	case UNIT_BLOCKS:
		return "blocks";
	case UNIT_ACCESSES:
		return "accesses";
	case UNIT_MILLISECONDS:
		return "ms";
	}
	__builtin_unreachable();
}
