/* Finds the series and the range. scope_read.c reads them. */
#include "daemon/query/engine/scope.h"

#include "daemon/query/engine/evicted.h"
#include "daemon/query/engine/kinds.h"

struct process_pass {
	const struct scope *scope;
	process_visitor *visit;
	void *argument;
};

void scope_split(const struct scope *scope, struct range *range, int64_t coarsest)
{
	if (!scope->by_host) {
		range_split(range, scope->resolutions, coarsest);
		return;
	}
	/* A series has rows in only one of these two resolutions, so nothing counts twice. */
	range->pieces[0] = (struct range_piece){RESOLUTION_HOUR, range->from_ms, range->to_ms};
	range->pieces[1] = (struct range_piece){RESOLUTION_BY_HOST, range->from_ms, range->to_ms};
	range->count = range->from_ms < range->to_ms ? 2 : 0;
}

struct range scope_cover(const struct scope *scope, const struct filter *filter)
{
	int64_t now_ms = scope->report->request->now_ms;
	struct range range =
		range_cover(scope->resolutions, filter->since_ms, filter->until_ms, now_ms);

	if (scope->by_host) {
		range.from_ms = MIN(MAX(range.from_ms, scope->resolutions[0].complete_since_ms),
				    range.to_ms);
		scope_split(scope, &range, RESOLUTION_COARSEST);
	}
	return range;
}

static bool has_kind(const struct buf *series, enum series_kind kind)
{
	for (size_t i = 0; i < BUF_COUNT(series, struct series); i++)
		if (BUF_ITEMS(series, struct series)[i].kind == kind)
			return true;
	return false;
}

static bool tells_hosts_apart(const struct filter *filter)
{
	return filter->host || filter->label_count || filter->pid != UNKNOWN;
}

static bool needs_hosts(const struct scope *scope)
{
	const struct request *request = scope->report->request;
	const struct filter *filter = &scope->filter;

	/* --normalize needs the processes, and those expire together with the per-host rows. */
	if (request->normalize && !metric_is_of_moment(request->by) &&
	    range_cover(scope->resolutions, filter->since_ms, filter->until_ms, request->now_ms)
			    .from_ms < scope->resolutions[RESOLUTION_BY_HOST].complete_since_ms)
		return true;
	return scope->report->by_host || request->rising || tells_hosts_apart(filter) ||
	       tells_hosts_apart(&request->filter) || tells_hosts_apart(&request->base) ||
	       request->group == GROUP_HOST || request->group == GROUP_LABEL;
}

static void use_only_hours(struct scope *scope)
{
	struct resolution hours = scope->resolutions[RESOLUTION_BY_HOST];

	if (has_kind(&scope->matching, SERIES_LOCAL))
		hours.complete_since_ms =
			MAX(hours.complete_since_ms,
			    scope->resolutions[RESOLUTION_HOUR].complete_since_ms);
	hours.complete_since_ms = roundup(hours.complete_since_ms, HOUR_MS);
	for (size_t i = 0; i < RESOLUTION_COUNT; i++)
		scope->resolutions[i] = hours;
}

static void sort_by_kind(struct scope *scope, bool wants_hosts)
{
	struct series_set matching = series_set_of(&scope->matching);

	for (size_t i = 0; i < matching.count; i++) {
		const struct series *series = &matching.all[i];

		if (series->kind != (wants_hosts ? SERIES_SUMMED : SERIES_FORWARDED))
			buf_put(&scope->series, series, sizeof *series);
		if (series->kind != SERIES_SUMMED)
			buf_put(&scope->owners, series, sizeof *series);
		else if (!wants_hosts)
			buf_put(&scope->sums, series, sizeof *series);
	}
	if (scope->series.failed || scope->owners.failed || scope->sums.failed)
		reader_out_of_memory(scope->report->reader);
}

static void note_gap(void *argument, const struct stored_host *host)
{
	const struct scope *scope = argument;
	struct report *report = scope->report;

	if (filter_matches(scope->filter.host, host->name) &&
	    host->gaps_since_ms < scope->range.to_ms && host->gaps_until_ms >= scope->range.from_ms)
		report->saw_gap = true;
}

void scope_find(struct scope *scope, struct report *report, const struct filter *filter)
{
	bool wants_hosts;

	*scope = (struct scope){
		.report = report, .filter = *filter, .has_allocated = filter->pid == UNKNOWN};
	if (metric_is_of_moment(report->request->by))
		scope->moment_metric = report->request->by;
	report->reader->is_at_base = filter->of_base_file;
	READ(resolutions, report->reader, scope->resolutions);
	reader_series(report->reader, filter, &scope->matching);
	kinds_narrow(scope);
	evicted_narrow_resolutions(scope);
	wants_hosts = needs_hosts(scope);
	sort_by_kind(scope, wants_hosts);
	scope->by_host = wants_hosts && (has_kind(&scope->matching, SERIES_FORWARDED) ||
					 has_kind(&scope->matching, SERIES_SUMMED));
	if (scope->by_host)
		use_only_hours(scope);
	scope->range = scope_cover(scope, filter);
	evicted_warn(scope);
	READ(hosts, report->reader, true, note_gap, scope);
}

static void take_out_of(struct buf *series, const struct scope *other)
{
	struct series *all = BUF_ITEMS(series, struct series);
	size_t kept = 0;

	for (size_t i = 0; i < BUF_COUNT(series, struct series); i++)
		if (!series_set_find(series_set_of(&other->matching), all[i].row))
			all[kept++] = all[i];
	series->size = kept * sizeof *all;
}

void scope_take_out(struct scope *scope, const struct scope *other)
{
	take_out_of(&scope->series, other);
	take_out_of(&scope->owners, other);
	take_out_of(&scope->sums, other);
}

void scope_open(struct scope *scope, struct report *report, const struct filter *filter)
{
	scope_find(scope, report, filter);
	scope_settle(scope);
}

void scope_close(struct scope *scope)
{
	reader_free_series(&scope->matching);
	buf_free(&scope->series);
	buf_free(&scope->owners);
	buf_free(&scope->sums);
	table_free(&scope->verdicts);
}

static void pass_process(void *argument, const struct process *process)
{
	const struct process_pass *pass = argument;

	if (pass->scope->has_allocated || process->row == pass->scope->process)
		pass->visit(pass->argument, process);
}

void scope_processes(const struct scope *scope, process_visitor *visit, void *argument)
{
	struct process_pass pass = {scope, visit, argument};

	READ(processes, scope->report->reader, series_set_of(&scope->owners), &scope->range,
	     scope->filter.pid, PROCESSES_ALL, pass_process, &pass);
}

struct holding {
	struct scope *scope;
	struct tally live;
};

static void add_level(void *argument, const struct series *series UNUSED,
		      const struct reading *reading)
{
	struct holding *holding = argument;

	if (scope_admits(holding->scope, reading->context))
		tally_add(&holding->live, &reading->live);
}

struct tally scope_last_level(struct scope *scope, const struct process *process)
{
	struct holding holding = {.scope = scope};

	READ(live, scope->report->reader, (struct process_set){process, 1},
	     &(struct scan){.detail = DETAIL_NONE}, add_level, &holding);
	return holding.live;
}

bool scope_counts_allocations(const struct scope *scope)
{
	return scope->has_allocated && !scope->lacks_kind &&
	       !(scope->all_dumps & DUMP_LACKS_ALLOCATED);
}

void scope_note_series(const struct scope *scope, struct figures *figures,
		       const struct series *series)
{
	unsigned traits = series_dump_traits(series);

	figures->has_allocated |= scope->has_allocated && !(traits & DUMP_LACKS_ALLOCATED);
	figures->has_live |= !series->imported;
	figures->lacks_counts |= !!(traits & DUMP_LACKS_COUNTS);
	figures->lacks_errors |= !!(traits & DUMP_LACKS_ERRORS);
}

bool scope_has_live(const struct scope *scope)
{
	SCOPE_FOREACH (series, scope)
		if (!series->imported)
			return true;
	return !scope->series.size && !scope->lacks_kind;
}

bool scope_has_accesses(const struct scope *scope)
{
	SCOPE_FOREACH (series, scope)
		if (series_has_accesses(series))
			return true;
	return false;
}

/* Uses the finest resolution that still reaches back that far. */
int64_t scope_first_ms_of(const struct scope *scope, struct series_set series)
{
	struct reader *reader = scope->report->reader;
	int64_t first_ms = UNKNOWN;

	if (scope->by_host)
		return time_earlier(READ(first_ms, reader, series, RESOLUTION_HOUR),
				    READ(first_ms, reader, series, RESOLUTION_BY_HOST));
	for (int64_t i = RESOLUTION_COARSEST; i >= RESOLUTION_FINEST; i--) {
		int64_t finer_ms =
			first_ms == UNKNOWN || first_ms >= scope->resolutions[i].complete_since_ms
				? READ(first_ms, reader, series, i)
				: UNKNOWN;

		first_ms = finer_ms == UNKNOWN ? first_ms : finer_ms;
	}
	return first_ms;
}

int64_t scope_first_ms(const struct scope *scope)
{
	return scope_first_ms_of(scope, series_set_of(&scope->series));
}
