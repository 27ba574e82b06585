/*
 * The metrics that reports rank, compare and draw. Each is declared once, in metric.c. The options,
 * the JSON and CSV keys, the tables, the exports, completion and the web page follow from that.
 */
#pragma once

#include "proto/model/record.h"

/* In the order in which people see them. The first is the default. */
#define METRICS(FIRST, NEXT)                 \
	FIRST(alloc_bytes, "alloc-bytes")    \
	NEXT(allocs, "allocs")               \
	NEXT(live_bytes, "live-bytes")       \
	NEXT(live_objects, "live-objects")   \
	NEXT(peak_bytes, "peak-bytes")       \
	NEXT(unfreed_bytes, "unfreed-bytes") \
	NEXT(idle_bytes, "idle-bytes")       \
	NEXT(accesses, "accesses")           \
	NEXT(lifetime, "lifetime")

/*
 * Of live bytes. Where there are many samples only some are watched, so these are estimated apart.
 */
struct idle_figures {
	struct tally idle;
	int64_t watched_bytes, unknown_bytes; /* the whole, and the part that cannot be judged */
	bool is_read;			      /* an answer has these only if so */
	bool is_tracked;		      /* some of its profiles are from `run --idle` */
};

/* What the metrics are read from: the sum of any number of stored rows. */
struct figures {
	struct tally allocated, live;
	bool has_allocated, has_live;
	bool lacks_counts, lacks_errors; /* some other profilers give only estimates of bytes */
	/* From the MIBs. */
	int64_t blocks, lifetime_ms; /* UNKNOWN if that of any block is */
	int64_t accesses;	     /* of the blocks that have access counts; or UNKNOWN */
	/* What was held at a peak or at the end, if the request is for such a metric. */
	const struct metric *moment_metric;
	struct tally moment;
	bool has_moment;
	struct idle_figures idle;
};

struct figures figures_new(bool has_allocated, bool has_live);
void figures_add_mib(struct figures *figures, const struct mib *mib);

struct measurement {
	int64_t amount;	 /* UNKNOWN if it was not measured. For a mean, this is the total. */
	int64_t items;	 /* for a mean, what to divide the amount by */
	double variance; /* 0 if it is exact, and negative if it is not known */
	const struct tally *tally; /* the blocks that were counted for it, or NULL */
};

enum metric_kind {
	METRIC_ADDS,   /* over time and across processes */
	METRIC_LEVEL,  /* adds across processes, but never over time */
	METRIC_MEAN,   /* of the blocks */
	METRIC_PEAK,   /* never adds: the highest counts */
	METRIC_AT_END, /* adds, and each process counts once, when it ends */
};

enum metric_unit {
	UNIT_BYTES,
	UNIT_BLOCKS,
	UNIT_ACCESSES,
	UNIT_MILLISECONDS,
};

struct metric {
	const char *name, *key;	    /* as in --by, and as in JSON */
	const char *column, *title; /* in a terminal, and on the web page */
	enum metric_unit unit;
	enum metric_kind kind;
	struct measurement (*read)(const struct figures *figures);
	/* Reading MIBs is slow, so such a metric is in each row but not in an answer's total. */
	bool needs_mibs;
	/* Its place among the keys of JSON, the columns of CSV and pprof's sample types. */
	size_t position;
	const char *pprof_type;		      /* NULL if pprof has no use for it */
	const struct metric *for_one_process; /* what --pid gives in its place, or NULL */
	const char *missing_hint;	      /* for profiles that have none of it */
};

#define X(id, name) extern const struct metric metric_##id;
METRICS(X, X)
#undef X

/* It belongs to processes and to no stack, so it is not among METRICS. Only timelines take it. */
#define RESIDENT_METRIC_NAME "rss-bytes"
extern const struct metric metric_resident_bytes;

#define METRIC_ONE_(id, name) 1
#define METRIC_ONE_MORE_(id, name) +1 /* NOLINT(bugprone-macro-parentheses) */
#define METRIC_COUNT (METRICS(METRIC_ONE_, METRIC_ONE_MORE_))

#define METRIC_NAME_(id, name) name
#define METRIC_NEXT_NAME_(id, name) ", " name
#define METRIC_NAMES METRICS(METRIC_NAME_, METRIC_NEXT_NAME_) ", " RESIDENT_METRIC_NAME

/* Ends with NULL. */
extern const struct metric *const metrics[];

#define METRIC_FOREACH(each) \
	for (const struct metric *const *at_ = metrics, *each; (each = *at_); at_++)
#define METRIC_FOREACH_BY_POSITION(each) \
	for (const struct metric *each = metric_at(0); each; each = metric_at(each->position + 1))

/* Such a metric is read, and is in an answer, only if the request asks for it. */
static inline bool metric_is_of_moment(const struct metric *metric)
{
	return metric->kind == METRIC_PEAK || metric->kind == METRIC_AT_END;
}

/* NULL if there is none. */
const struct metric *metric_named(const char *name);
const struct metric *metric_at(size_t position);

/* The amount, or for a mean the mean; or UNKNOWN. */
int64_t metric_value(const struct metric *metric, const struct figures *figures);

const char *metric_unit_name(enum metric_unit unit);
