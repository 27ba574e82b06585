#include "daemon/query/engine/presence.h"

#include <stdlib.h>

struct survey {
	struct series_set series;
	struct presence *all; /* one for each of those */
};

static void add_process(void *argument, const struct process *process)
{
	const struct survey *survey = argument;
	struct presence *presence = &survey->all[process->series - survey->series.all];

	presence->running += process->ended_ms == UNKNOWN;
	presence->first_ms = time_earlier(presence->first_ms, process->started_ms);
	presence->last_ms = MAX(presence->last_ms, process->reported_ms);
}

static void add_window(void *argument, const struct series *series, const struct reading *reading)
{
	const struct survey *survey = argument;
	struct presence *presence =
		&survey->all[series_set_find(survey->series, series->row) - survey->series.all];

	presence->first_ms = time_earlier(presence->first_ms, reading->time_ms);
	presence->last_ms = MAX(presence->last_ms, reading->time_ms);
}

static int by_service_then_latest(const void *left, const void *right)
{
	const struct presence *a = left, *b = right;
	int order = strcmp(a->series->service, b->series->service);

	if (order)
		return order;
	if (a->last_ms != b->last_ms)
		return ORDER(b->last_ms, a->last_ms);
	order = strcmp(a->series->host, b->series->host);
	return order ? order : strcmp(a->series->build_id, b->series->build_id);
}

/* Imports have no processes, and other rows may be kept for longer than their processes. */
static void add_windows(const struct scope *scope, struct survey *survey)
{
	static const struct scan times = {DETAIL_NONE, NULL, MERGE_CONTEXTS, true};
	bool outlasts_hosts =
		scope->range.from_ms < scope->resolutions[RESOLUTION_BY_HOST].complete_since_ms;
	struct reader *reader = scope->report->reader;
	struct range by_host = {
		.count = 1,
		.pieces = {{RESOLUTION_BY_HOST, window_start(scope->range.from_ms, HOUR_MS),
			    scope->range.to_ms}}};
	struct buf unseen = {0}, imported = {0};

	SCOPE_FOREACH (series, scope)
		if (series->imported || scope->processes_since_ms ||
		    (series->kind == SERIES_SUMMED && outlasts_hosts))
			buf_put(&unseen, series, sizeof *series);
	for (size_t i = 0; i < survey->series.count && !scope->by_host; i++)
		if (survey->series.all[i].imported &&
		    survey->series.all[i].kind == SERIES_FORWARDED)
			buf_put(&imported, &survey->series.all[i], sizeof(struct series));
	if (unseen.failed || imported.failed)
		reader_out_of_memory(reader);
	READ(windows, reader, series_set_of(&unseen), &scope->range, &times, add_window, survey);
	READ(windows, reader, series_set_of(&imported), &by_host, &times, add_window, survey);
	buf_free(&unseen);
	buf_free(&imported);
}

struct presence *presence_list(const struct scope *scope, size_t *count)
{
	struct reader *reader = scope->report->reader;
	struct survey survey = {series_set_of(&scope->matching), NULL};

	*count = 0;
	if (!(survey.all = reader_allocated(reader,
					    calloc(survey.series.count + 1, sizeof *survey.all))))
		return NULL;
	for (size_t i = 0; i < survey.series.count; i++)
		survey.all[i] = (struct presence){&survey.series.all[i], 0, UNKNOWN, UNKNOWN};
	READ(processes, reader, survey.series, &scope->range, scope->filter.pid, PROCESSES_ALL,
	     add_process, &survey);
	if (scope->has_allocated)
		add_windows(scope, &survey);
	for (size_t i = 0; i < survey.series.count; i++)
		if (survey.all[i].last_ms != UNKNOWN)
			survey.all[(*count)++] = survey.all[i];
	qsort(survey.all, *count, sizeof *survey.all, by_service_then_latest);
	return survey.all;
}

size_t presence_service_end(const struct presence *all, size_t count, size_t first)
{
	size_t end = first + 1;

	while (end < count && strcmp(all[end].series->service, all[first].series->service) == 0)
		end++;
	return end;
}
