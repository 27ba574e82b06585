/* A scope is the series and the time range that one filter matches. Reports read through it. */
#pragma once

#include "daemon/query/engine/watched.h"

/*
 * What hosts have forwarded is there twice: summed over them, and by host. A scope reads the sums
 * unless the request tells hosts, labels or processes apart; then it has only whole hours.
 */
struct scope {
	struct report *report;
	struct filter filter; /* borrows its text */
	bool by_host;
	enum memory_kind memory;
	bool lacks_kind; /* series match, but none of them tracks this kind of memory */
	struct resolution resolutions[RESOLUTION_IDS]; /* limited to what this scope can read */
	struct range range;
	struct buf matching; /* struct series of every kind; the next three borrow from it */
	struct buf series;   /* those whose rows are added up */
	struct buf owners;   /* those that have a host, labels and processes */
	struct buf sums;     /* the summed ones among `series` */
	bool has_allocated;  /* false with --pid */
	/* The enum dump_trait that any of its series has, and that all have. */
	unsigned some_dumps, all_dumps;
	int64_t process; /* with --pid, the row of that process */
	int64_t dropped;
	struct watched watched;
	int64_t running, ended; /* how many of its processes run at the end of the range, or not */
	const struct metric *moment_metric; /* the one that sums_collect reads too, or NULL */
	int64_t processes_since_ms; /* if not 0, processes that ended before it may be missing */
	struct hash128 row_key;	    /* of --row */
	struct table verdicts;	    /* whether each context passes --focus and the like */
};

#define SCOPE_FOREACH(each, scope)                                      \
	for (const struct series *each = scope_next(scope, NULL); each; \
	     each = scope_next(scope, each))

static inline const struct series *scope_next(const struct scope *scope,
					      const struct series *series)
{
	const struct series *all = BUF_ITEMS(&scope->series, struct series);
	size_t next = series ? (size_t)(series - all) + 1 : 0;

	return next < BUF_COUNT(&scope->series, struct series) ? all + next : NULL;
}

void scope_open(struct scope *scope, struct report *report, const struct filter *filter);
void scope_close(struct scope *scope);

/* scope_open in two steps, for a caller that removes series in between. */
void scope_find(struct scope *scope, struct report *report, const struct filter *filter);
void scope_settle(struct scope *scope);
void scope_take_out(struct scope *scope, const struct scope *other);

/* The first widens a filter's times to whole stored windows. The second picks their resolutions. */
struct range scope_cover(const struct scope *scope, const struct filter *filter);
void scope_split(const struct scope *scope, struct range *range, int64_t coarsest);

/* Whether the request chooses among contexts; and whether a context is chosen. */
bool scope_narrows_contexts(const struct scope *scope);
bool scope_admits(struct scope *scope, int64_t context);

/* The processes that ran in the range; for a pid, the last one that had it. */
void scope_processes(const struct scope *scope, process_visitor *visit, void *argument);

/* Visits each stored row once: what was allocated and freed, and what is live at the end. */
void scope_read(struct scope *scope, const struct scan *scan, reading_visitor *visit,
		void *argument);

/* The same for only some of its series. */
typedef bool series_chooser(void *argument, const struct series *series);
void scope_read_some(struct scope *scope, series_chooser *choose, const struct scan *scan,
		     reading_visitor *visit, void *argument);

/* What the processes of all hosts held just before a time, which may be RANGE_OPEN for now. */
void scope_summed_levels(const struct scope *scope, int64_t time_ms, const struct scan *scan,
			 reading_visitor *visit, void *argument);

/* What a process held at its last report, in the contexts that the scope admits. */
struct tally scope_last_level(struct scope *scope, const struct process *process);

/* Whether scope_summed_levels already includes this process. */
static inline bool scope_sums_up(const struct scope *scope, const struct process *process)
{
	return !scope->by_host && process->series->kind == SERIES_FORWARDED;
}

/* Limits `merges`: contexts cannot be merged if the request filters by context. */
unsigned scope_merges(const struct scope *scope, unsigned merges);

bool scope_counts_allocations(const struct scope *scope);

/* Notes which figures are known in a sum that has a part from this series. */
void scope_note_series(const struct scope *scope, struct figures *figures,
		       const struct series *series);

bool scope_has_live(const struct scope *scope); /* false if it has only imports */
bool scope_has_accesses(const struct scope *scope);

/* The start of its series' first window, whatever the range; or UNKNOWN. */
int64_t scope_first_ms(const struct scope *scope);
int64_t scope_first_ms_of(const struct scope *scope, struct series_set series);

/* Whether the process ran at a time, which may be RANGE_OPEN for now. */
static inline bool process_runs_at(const struct process *process, int64_t time_ms)
{
	return process->ended_ms == UNKNOWN || process->ended_ms >= time_ms;
}
