#include "daemon/query/scope.h"

struct verdict {
	int64_t key;
	int64_t blocks, lifetime_ms; /* of the blocks whose lifetime is known */
	bool decided, admitted;
};

struct latest {
	int64_t row, started_ms;
};

struct process_pass {
	const struct scope *scope;
	process_visitor *visit;
	void *argument;
};

struct reading_pass {
	struct scope *scope;
	const struct scan *scan;
	bool narrows, takes_level;
	reading_visitor *visit;
	void *argument;
};

static bool limits_lifetime(const struct request *request)
{
	return request->min_lifetime_ms != UNKNOWN || request->max_lifetime_ms != UNKNOWN;
}

static void pass_reading(void *argument, const struct stored_series *series,
			 const struct reading *reading)
{
	const struct reading_pass *pass = argument;
	struct reading without_level;

	if (pass->narrows && !scope_admits(pass->scope, reading->context))
		return;
	if (!pass->takes_level && reading->live.count) {
		without_level = *reading;
		without_level.live = (struct tally){0};
		reading = &without_level;
	}
	pass->visit(pass->argument, series, reading);
}

static void read_process(void *argument, const struct stored_process *process)
{
	struct reading_pass *pass = argument;
	const struct scope *scope = pass->scope;
	struct reader *reader = scope->report->reader;
	int64_t end_ms = scope->range.to_ms;

	if (!scope->has_allocated && process->row != scope->process)
		return;
	pass->takes_level = !scope->has_allocated || process_runs_at(process, end_ms);
	/* The live MIB is as of the last report, so it is in the range only if that report is. */
	if (process->reported_ms < end_ms)
		reader_live(reader, process, pass->scan, pass_reading, pass);
	else if (pass->takes_level)
		reader_levels(reader, process, end_ms, pass->scan, pass_reading, pass);
}

static void read_all(struct reading_pass *pass)
{
	struct scope *scope = pass->scope;
	struct reader *reader = scope->report->reader;

	SCOPE_FOREACH (series, scope) {
		if (scope->has_allocated)
			reader_windows(reader, series, &scope->range, pass->scan, pass_reading,
				       pass);
		reader_processes(reader, series, &scope->range, scope->filter.pid,
				 scope->has_allocated ? PROCESSES_WITHOUT_GOODBYE : PROCESSES_ALL,
				 read_process, pass);
	}
}

void scope_read(struct scope *scope, const struct scan *scan, reading_visitor *visit,
		void *argument)
{
	read_all(&(struct reading_pass){scope, scan, true, true, visit, argument});
}

static struct verdict *verdict_on(struct scope *scope, int64_t context)
{
	return reader_allocated(scope->report->reader,
				table_insert(&scope->verdicts, &context, NULL));
}

static void add_lifetime(void *scope, const struct stored_series *series UNUSED,
			 const struct reading *reading)
{
	const struct mib *mib = &reading->mib;
	struct verdict *verdict;

	if (mib->AllocCount <= 0 || mib->TotalLifetime == UNKNOWN ||
	    !(verdict = verdict_on(scope, reading->context)))
		return;
	verdict->blocks = saturating_add(verdict->blocks, mib->AllocCount);
	verdict->lifetime_ms = saturating_add(verdict->lifetime_ms, mib->TotalLifetime);
}

static bool lives_as_asked(const struct request *request, const struct verdict *verdict)
{
	int64_t mean_ms = verdict->blocks ? verdict->lifetime_ms / verdict->blocks : UNKNOWN;

	return mean_ms != UNKNOWN && mean_ms >= request->min_lifetime_ms &&
	       (request->max_lifetime_ms == UNKNOWN || mean_ms <= request->max_lifetime_ms);
}

bool scope_admits(struct scope *scope, int64_t context)
{
	const struct request *request = scope->report->request;
	struct verdict *verdict;

	if (!request->focus.count && !limits_lifetime(request))
		return true;
	if (!(verdict = verdict_on(scope, context)))
		return false;
	if (!verdict->decided)
		verdict->admitted =
			(!limits_lifetime(request) || lives_as_asked(request, verdict)) &&
			(!request->focus.count || stacks_in_focus(&scope->report->stacks, context));
	verdict->decided = true;
	return verdict->admitted;
}

/* After an exec, and with time, several processes have had one pid. The last one is meant. */
static void find_latest(void *argument, const struct stored_process *process)
{
	struct latest *latest = argument;

	if (process->started_ms > latest->started_ms ||
	    (process->started_ms == latest->started_ms && process->row > latest->row))
		*latest = (struct latest){process->row, process->started_ms};
}

void scope_find(struct scope *scope, struct report *report, const struct filter *filter)
{
	*scope = (struct scope){
		.report = report,
		.filter = *filter,
		.range = reader_cover(report->reader, filter, report->request->now_ms),
		.has_allocated = filter->pid == UNKNOWN,
		.verdicts = TABLE_OF(struct verdict),
	};
	reader_series(report->reader, filter, &scope->series);
}

void scope_settle(struct scope *scope)
{
	static const struct scan totals = {DETAIL_TOTALS, NULL};
	struct latest latest = {0};

	if (!scope->has_allocated)
		SCOPE_FOREACH (series, scope)
			reader_processes(scope->report->reader, series, &scope->range,
					 scope->filter.pid, PROCESSES_ALL, find_latest, &latest);
	scope->process = latest.row;
	if (limits_lifetime(scope->report->request))
		read_all(&(struct reading_pass){scope, &totals, false, true, add_lifetime, scope});
}

void scope_open(struct scope *scope, struct report *report, const struct filter *filter)
{
	scope_find(scope, report, filter);
	scope_settle(scope);
}

void scope_close(struct scope *scope)
{
	reader_free_series(&scope->series);
	table_free(&scope->verdicts);
}

static void pass_process(void *argument, const struct stored_process *process)
{
	const struct process_pass *pass = argument;

	if (pass->scope->has_allocated || process->row == pass->scope->process)
		pass->visit(pass->argument, process);
}

void scope_processes(const struct scope *scope, process_visitor *visit, void *argument)
{
	struct process_pass pass = {scope, visit, argument};

	SCOPE_FOREACH (series, scope)
		reader_processes(scope->report->reader, series, &scope->range, scope->filter.pid,
				 PROCESSES_ALL, pass_process, &pass);
}

bool scope_has_live(const struct scope *scope)
{
	SCOPE_FOREACH (series, scope)
		if (!series->imported)
			return true;
	return !scope->series.size;
}

bool scope_has_accesses(const struct scope *scope)
{
	SCOPE_FOREACH (series, scope)
		if (series->fields & mib_fields_known_by(MIB_ACCESSES))
			return true;
	return false;
}

static void add_dropped(void *argument, const struct stored_process *process)
{
	int64_t *dropped = argument;

	*dropped = saturating_add(*dropped, process->dropped);
}

int64_t scope_dropped(const struct scope *scope)
{
	int64_t dropped = 0;

	if (!scope->has_allocated)
		scope_processes(scope, add_dropped, &dropped);
	else
		SCOPE_FOREACH (series, scope)
			dropped = saturating_add(dropped, reader_dropped(scope->report->reader,
									 series, &scope->range));
	return dropped;
}

int64_t scope_first_ms(const struct scope *scope)
{
	int64_t first_ms = UNKNOWN;

	SCOPE_FOREACH (series, scope) {
		int64_t own_ms = reader_first_ms(scope->report->reader, series);

		if (own_ms != UNKNOWN && (first_ms == UNKNOWN || own_ms < first_ms))
			first_ms = own_ms;
	}
	return first_ms;
}
