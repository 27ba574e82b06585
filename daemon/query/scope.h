/* What one filter matches, and the rules by which windows and live blocks add up within it. */
#pragma once

#include "daemon/query/report.h"

struct scope {
	struct report *report;
	struct filter filter; /* borrows its text */
	struct range range;
	struct buf series;     /* struct stored_series */
	bool has_allocated;    /* not for one process */
	int64_t process;       /* the one that the pid means */
	struct table verdicts; /* on contexts, if the request narrows them */
};

#define SCOPE_FOREACH(each, scope)                                             \
	for (const struct stored_series *each = scope_next(scope, NULL); each; \
	     each = scope_next(scope, each))

static inline const struct stored_series *scope_next(const struct scope *scope,
						     const struct stored_series *series)
{
	const struct stored_series *all = BUF_ITEMS(&scope->series, struct stored_series);
	size_t next = series ? (size_t)(series - all) + 1 : 0;

	return next < BUF_COUNT(&scope->series, struct stored_series) ? all + next : NULL;
}

void scope_open(struct scope *scope, struct report *report, const struct filter *filter);
void scope_close(struct scope *scope);

/* The same in two steps, for a caller that takes series out in between. */
void scope_find(struct scope *scope, struct report *report, const struct filter *filter);
void scope_settle(struct scope *scope);

/* Whether a context passes the request's focus and lifetimes. */
bool scope_admits(struct scope *scope, int64_t context);

/* The processes that ran in the range; for a pid, the last one that had it. */
void scope_processes(const struct scope *scope, process_visitor *visit, void *argument);

/* Every reading that counts, once: what was allocated and freed, and what is held at the end. */
void scope_read(struct scope *scope, const struct scan *scan, reading_visitor *visit,
		void *argument);

bool scope_has_live(const struct scope *scope); /* not for imports alone */
bool scope_has_accesses(const struct scope *scope);
int64_t scope_dropped(const struct scope *scope);

/* The start of its series' first window, whatever the range; or UNKNOWN. */
int64_t scope_first_ms(const struct scope *scope);

/* Whether the process ran at a time, which may be RANGE_OPEN for now. */
static inline bool process_runs_at(const struct stored_process *process, int64_t time_ms)
{
	return process->ended_ms == UNKNOWN || process->ended_ms >= time_ms;
}
