#include "daemon/query/engine/leak_rates.h"

#include <stdlib.h>

#include "daemon/query/engine/kinds.h"
#include "daemon/query/engine/tracks.h"

struct survey {
	struct scope scope;
	struct table services;
};

static struct hash128 key_of(const char *service)
{
	return hash128(service, strlen(service));
}

static struct leak_rate *rate_of(struct survey *survey, const char *name)
{
	struct reader *reader = survey->scope.report->reader;
	struct hash128 key = key_of(name);
	struct service_leak *service =
		reader_allocated(reader, table_insert(&survey->services, &key, NULL));

	if (service && !service->service)
		service->service = reader_allocated(reader, strdup(name));
	return service ? &service->kinds[survey->scope.memory] : NULL;
}

static void add_process(void *argument, const struct process *process)
{
	struct survey *survey = argument;
	struct leak_rate *rate;
	struct tracks tracks;

	if (process->series->imported || !process_runs_at(process, survey->scope.range.to_ms) ||
	    !tracks_divide(&tracks, &survey->scope, process) ||
	    !(rate = rate_of(survey, process->series->service)))
		return;
	tracks_read(&tracks, process);
	TABLE_FOREACH (struct track, track, &tracks.all) {
		struct trend trend = trend_of(tracks.times_ms, track->levels, tracks.count);
		double seconds =
			(double)(tracks.times_ms[tracks.count - 1] - tracks.times_ms[trend.first]) /
			SECOND_MS;

		if (trend.per_ms <= 0 || !scope_admits(&survey->scope, track->key))
			continue;
		rate->bytes_per_second += trend.per_ms * SECOND_MS;
		rate->variance +=
			track_variance_since(&tracks, track, trend.first) / (seconds * seconds);
	}
	table_free(&tracks.all);
	rate->processes++;
}

struct table leak_rates_by_service(struct report *report)
{
	struct survey survey = {.services = TABLE_OF(struct service_leak)};
	enum memory_kind asked = report->reader->db.memory;
	bool was_by_host = report->by_host;

	report->by_host = true;
	for (enum memory_kind kind = MEMORY_HEAP; kind < MEMORY_SUMMED_COUNT; kind++) {
		if (report->request->has_kind && kind != asked)
			continue;
		kinds_switch(report, kind);
		scope_open(&survey.scope, report, &report->request->filter);
		scope_processes(&survey.scope, add_process, &survey);
		scope_close(&survey.scope);
	}
	kinds_switch(report, asked);
	report->by_host = was_by_host;
	return survey.services;
}

void leak_rates_free(struct table *services)
{
	TABLE_FOREACH (struct service_leak, service, services)
		free(service->service);
	table_free(services);
}

const struct service_leak *leak_rates_find(const struct table *services, const char *service)
{
	struct hash128 key = key_of(service);

	return table_find(services, &key);
}
