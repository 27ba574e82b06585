/* Reads the rows of a scope, so that each allocation is counted once. */
#include <math.h>

#include "daemon/query/engine/kinds.h"
#include "daemon/query/engine/selection.h"
#include "daemon/query/engine/tracks.h"

struct verdict {
	int64_t key;
	int64_t blocks, lifetime_ms; /* of the blocks whose lifetime is known */
	bool rises, decided, admitted;
};

/* What a process adds to the scope. */
enum share {
	SHARE_BLOCKS_AND_LEVEL,
	SHARE_BLOCKS,
	SHARE_EARLIER_LEVEL,
	SHARE_COUNT,
};

struct reading_pass {
	struct scope *scope;
	struct scan scan;
	bool narrows, takes_level;
	reading_visitor *visit;
	void *argument;
	struct buf processes[SHARE_COUNT]; /* struct process, without their texts */
	const struct series *last_sum;
};

struct summed_level {
	struct summed_level_key {
		int64_t series, context;
	} key;
	const struct series *series;
	int64_t context;
	struct tally live;
};

struct summing {
	struct reader *reader;
	unsigned merges;
	struct table levels;
};

static bool limits_lifetime(const struct request *request)
{
	return request->min_lifetime_ms != UNKNOWN || request->max_lifetime_ms != UNKNOWN;
}

bool scope_narrows_contexts(const struct scope *scope)
{
	const struct request *request = scope->report->request;

	return request_selects_frames(request) || request->rising || limits_lifetime(request);
}

unsigned scope_merges(const struct scope *scope, unsigned merges)
{
	/* Series that differ in what they know must stay apart. */
	if (scope->some_dumps != scope->all_dumps && scope->some_dumps != DUMP_IS_DUMP)
		merges &= ~(unsigned)MERGE_SERIES;
	return scope_narrows_contexts(scope) ? merges & ~(unsigned)MERGE_CONTEXTS : merges;
}

static void add_summed(void *argument, const struct series *series, const struct reading *reading)
{
	struct summing *summing = argument;
	struct summed_level_key key = {summing->merges & MERGE_SERIES ? 0 : series->row,
				       summing->merges & MERGE_CONTEXTS ? 0 : reading->context};
	struct summed_level *level =
		reader_allocated(summing->reader, table_insert(&summing->levels, &key, NULL));

	if (!level)
		return;
	level->series = series;
	level->context = reading->context;
	tally_add_signed(&level->live, &reading->live, reading->time_ms ? -1 : 1);
}

/* A past level is the current level minus the changes since then. */
void scope_summed_levels(const struct scope *scope, int64_t time_ms, const struct scan *scan,
			 reading_visitor *visit, void *argument)
{
	struct summing summing = {scope->report->reader, scan->merges,
				  TABLE_OF(struct summed_level)};
	struct range since = {.from_ms = time_ms, .to_ms = RANGE_OPEN};

	if (!scope->sums.size ||
	    time_ms < MAX(scope->resolutions[RESOLUTION_COARSEST].complete_since_ms, 1))
		return;
	range_split(&since, scope->resolutions, RESOLUTION_COARSEST);
	since.pieces[since.count++] = (struct range_piece){RESOLUTION_NOW, 0, 1};
	READ(summed_live, summing.reader, series_set_of(&scope->sums), &since,
	     &(struct scan){DETAIL_NONE, scan->contexts, scan->merges, false}, add_summed,
	     &summing);
	TABLE_FOREACH (struct summed_level, level, &summing.levels) {
		level->live.count_variance = fmax(level->live.count_variance, 0);
		level->live.bytes_variance = fmax(level->live.bytes_variance, 0);
		if (level->live.count > 0)
			visit(argument, level->series,
			      &(struct reading){.context = level->context, .live = level->live});
	}
	table_free(&summing.levels);
}

static bool is_sum_of(const struct series *sum, const struct series *series)
{
	struct series summed = series_summed(*series);

	return fields_equal(series_fields, sum, &summed);
}

/* Maps a host's series to the summed series that stands for it in this scope. */
static const struct series *counted_as(struct reading_pass *pass, const struct series *series)
{
	struct series_set sums;

	if (series->kind != SERIES_FORWARDED || pass->scope->by_host)
		return series;
	if (pass->last_sum && is_sum_of(pass->last_sum, series))
		return pass->last_sum;
	sums = series_set_of(&pass->scope->sums);
	for (size_t i = 0; i < sums.count; i++)
		if (is_sum_of(&sums.all[i], series))
			return pass->last_sum = &sums.all[i];
	return series;
}

static void pass_reading(void *argument, const struct series *series, const struct reading *reading)
{
	struct reading_pass *pass = argument;
	struct reading without_level;

	if (pass->narrows && !scope_admits(pass->scope, reading->context))
		return;
	if (!pass->takes_level && reading->live.count) {
		without_level = *reading;
		without_level.live = (struct tally){0};
		reading = &without_level;
	}
	pass->visit(pass->argument, counted_as(pass, series), reading);
}

/* Returns SHARE_COUNT if the process adds nothing. */
static enum share share_of(const struct reading_pass *pass, const struct process *process)
{
	const struct scope *scope = pass->scope;
	bool has_level = !scope->has_allocated || process_runs_at(process, scope->range.to_ms);
	/* The live MIB is as of the last report, so it is in the range only if that report is. */
	bool has_blocks = process->reported_ms < scope->range.to_ms;

	if (!scope->has_allocated && process->row != scope->process)
		return SHARE_COUNT;
	if (has_level && scope_sums_up(scope, process))
		return has_blocks && pass->scan.detail != DETAIL_NONE ? SHARE_BLOCKS : SHARE_COUNT;
	if (has_level)
		return has_blocks ? SHARE_BLOCKS_AND_LEVEL : SHARE_EARLIER_LEVEL;
	return has_blocks ? SHARE_BLOCKS : SHARE_COUNT;
}

static void list_process(void *argument, const struct process *process)
{
	struct reading_pass *pass = argument;
	enum share share = share_of(pass, process);

	if (share != SHARE_COUNT)
		reader_push(pass->scope->report->reader, &pass->processes[share], process,
			    sizeof *process);
}

static void read_share(struct reading_pass *pass, enum share share, struct process_set processes)
{
	struct scope *scope = pass->scope;

	if (share == SHARE_EARLIER_LEVEL)
		READ(levels, scope->report->reader, processes, scope->range.to_ms, &pass->scan,
		     pass_reading, pass);
	else
		READ(live, scope->report->reader, processes, &pass->scan, pass_reading, pass);
}

static void read_all(struct reading_pass *pass)
{
	struct scope *scope = pass->scope;
	struct reader *reader = scope->report->reader;

	pass->takes_level = true;
	if (scope->has_allocated)
		READ(windows, reader, series_set_of(&scope->series), &scope->range, &pass->scan,
		     pass_reading, pass);
	scope_summed_levels(scope, scope->range.to_ms, &pass->scan, pass_reading, pass);
	READ(processes, reader, series_set_of(&scope->owners), &scope->range, scope->filter.pid,
	     scope->has_allocated ? PROCESSES_WITHOUT_GOODBYE : PROCESSES_ALL, list_process, pass);
	for (enum share share = 0; share < SHARE_COUNT; share++) {
		struct buf *listed = &pass->processes[share];
		struct process_set processes = {BUF_ITEMS(listed, struct process),
						BUF_COUNT(listed, struct process)};

		pass->takes_level = share != SHARE_BLOCKS;
		read_share(pass, share, processes);
		if (kinds_shows_inherited(scope)) {
			kinds_switch(scope->report, MEMORY_ELSEWHERE);
			read_share(pass, share, processes);
			kinds_switch(scope->report, MEMORY_HEAP);
		}
		buf_free(listed);
	}
}

void scope_read(struct scope *scope, const struct scan *scan, reading_visitor *visit,
		void *argument)
{
	struct reading_pass pass = {scope, *scan, .narrows = true, .visit = visit,
				    .argument = argument};

	pass.scan.merges = scope_merges(scope, scan->merges);
	read_all(&pass);
}

static void keep_chosen(struct scope *scope, struct buf *series, series_chooser *choose,
			void *argument)
{
	struct reading_pass pass = {.scope = scope};
	struct series_set all = series_set_of(series);
	struct buf chosen = {0};

	for (size_t i = 0; i < all.count; i++)
		if (choose(argument, counted_as(&pass, &all.all[i])))
			reader_push(scope->report->reader, &chosen, &all.all[i], sizeof all.all[i]);
	*series = chosen;
}

void scope_read_some(struct scope *scope, series_chooser *choose, const struct scan *scan,
		     reading_visitor *visit, void *argument)
{
	struct buf *lists[] = {&scope->series, &scope->owners, &scope->sums},
		   whole[COUNT_OF(lists)];

	for (size_t i = 0; i < COUNT_OF(lists); i++) {
		whole[i] = *lists[i];
		keep_chosen(scope, lists[i], choose, argument);
	}
	scope_read(scope, scan, visit, argument);
	for (size_t i = 0; i < COUNT_OF(lists); i++) {
		buf_free(lists[i]);
		*lists[i] = whole[i];
	}
}

static struct verdict *verdict_on(struct scope *scope, int64_t context)
{
	return reader_allocated(scope->report->reader,
				table_insert(&scope->verdicts, &context, NULL));
}

static void add_lifetime(void *scope, const struct series *series UNUSED,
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

static void note_rising(void *scope, const struct process *process)
{
	struct verdict *verdict;
	struct tracks tracks;

	if (process->series->imported || !tracks_divide(&tracks, scope, process))
		return;
	tracks_read(&tracks, process);
	TABLE_FOREACH (struct track, track, &tracks.all)
		if (trend_of(tracks.times_ms, track->levels, tracks.count).per_ms > 0 &&
		    (verdict = verdict_on(scope, track->key)))
			verdict->rises = true;
	table_free(&tracks.all);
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

	if (!scope_narrows_contexts(scope))
		return true;
	if (!(verdict = verdict_on(scope, context)))
		return false;
	if (!verdict->decided)
		verdict->admitted =
			(!limits_lifetime(request) || lives_as_asked(request, verdict)) &&
			(!request->rising || verdict->rises) && selection_admits(scope, context);
	verdict->decided = true;
	return verdict->admitted;
}

/* Several processes can have had one pid, through exec or reuse. --pid means the latest. */
static void find_latest(void *argument, const struct process *process)
{
	struct process *latest = argument;

	if (!latest->series || process->started_ms > latest->started_ms ||
	    (process->started_ms == latest->started_ms && process_order(process, latest) < 0))
		*latest = *process;
}

static void warn_of_dump(const struct scope *scope, unsigned traits)
{
	if (!(traits & DUMP_LACKS_LIVE))
		report_warn(
			scope->report,
			json_string(
				"live figures from other profilers are those of each process's last dump"));
	if (traits & ~scope->all_dumps & DUMP_LACKS_ALLOCATED)
		report_warn(
			scope->report,
			json_string(
				"some imported dumps do not count allocations, so only live figures include them"));
}

static void note_dump_traits(struct scope *scope)
{
	scope->all_dumps = scope->series.size ? DUMP_ALL_TRAITS : 0;
	SCOPE_FOREACH (series, scope) {
		scope->some_dumps |= series_dump_traits(series);
		scope->all_dumps &= series_dump_traits(series);
	}
	scope->report->lacks_allocations |= !!(scope->all_dumps & DUMP_LACKS_ALLOCATED);
}

static void note_process(void *argument, const struct process *process)
{
	struct scope *scope = argument;

	if (series_dump_traits(process->series))
		warn_of_dump(scope, series_dump_traits(process->series));
	scope->dropped = saturating_add(scope->dropped, process->dropped);
	scope->report->dropped = MAX(scope->report->dropped, scope->dropped);
	scope->report->gaps |= process->gaps;
	watched_note(&scope->watched, process);
	++*(process_runs_at(process, scope->range.to_ms) ? &scope->running : &scope->ended);
}

void scope_settle(struct scope *scope)
{
	struct process latest = {0};

	scope->verdicts = TABLE_OF(struct verdict);
	note_dump_traits(scope);
	if (!scope->has_allocated)
		READ(processes, scope->report->reader, series_set_of(&scope->owners), &scope->range,
		     scope->filter.pid, PROCESSES_ALL, find_latest, &latest);
	scope->process = latest.row;
	scope_processes(scope, note_process, scope);
	watched_warn(scope->report, &scope->watched);
	selection_prepare(scope);
	if (scope->report->request->rising)
		scope_processes(scope, note_rising, scope);
	if (limits_lifetime(scope->report->request))
		read_all(&(struct reading_pass){scope,
						{.detail = DETAIL_TOTALS, .merges = MERGE_SERIES},
						.visit = add_lifetime,
						.argument = scope});
}
