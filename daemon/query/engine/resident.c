#include "daemon/query/engine/resident.h"

#include <inttypes.h>

struct service_sum {
	struct hash128 key;
	const char *name;
	struct resident_sum sum;
};

struct services {
	struct reader *reader;
	int64_t end_ms;
	struct table sums;
};

static void keep(void *argument, int64_t time_ms UNUSED, const struct residency *residency)
{
	*(struct residency *)argument = *residency;
}

struct residency resident_last(struct reader *reader, const struct process *process)
{
	struct residency residency = residency_of(UNKNOWN);

	READ(residency, reader, process, NULL, keep, &residency);
	return residency;
}

static void add_parts(struct resident_parts *sum, struct resident_parts parts)
{
	sum->all = add_known(sum->all, parts.all);
	sum->anonymous = add_known(sum->anonymous, parts.anonymous);
	sum->file = add_known(sum->file, parts.file);
	sum->shared = add_known(sum->shared, parts.shared);
	sum->swap = add_known(sum->swap, parts.swap);
}

void resident_add(struct resident_sum *sum, const struct residency *residency)
{
	struct resident_parts rss = {residency->resident_bytes, residency->anonymous_bytes,
				     residency->file_bytes, residency->shared_bytes,
				     residency->swap_bytes};
	struct resident_parts pss = {residency_pss_bytes(residency), residency->pss_anonymous_bytes,
				     residency->pss_file_bytes, residency->pss_shared_bytes,
				     residency->pss_swap_bytes};

	sum->processes++;
	sum->without_pss += pss.all == UNKNOWN;
	add_parts(&sum->rss, rss);
	add_parts(&sum->pss, pss.all == UNKNOWN ? rss : pss);
}

void resident_warn(struct report *report, const struct resident_sum *sum)
{
	if (sum->processes > 1 && sum->without_pss && sum->rss.all != UNKNOWN)
		report_warn(
			report,
			json_sprintf("PSS is not known for %" PRId64 " of %" PRId64
				     " processes, so their shared pages may count more than once",
				     sum->without_pss, sum->processes));
}

static void add_to_service(void *argument, const struct process *process)
{
	struct services *services = argument;
	const char *name = process->series->service;
	struct hash128 key = hash128(name, strlen(name));
	struct service_sum *service;
	struct residency residency = residency_of(UNKNOWN);
	const struct range at_end = {.from_ms = services->end_ms, .to_ms = services->end_ms};

	if (!process_runs_at(process, services->end_ms))
		return;
	READ(residency, services->reader, process, services->end_ms == RANGE_OPEN ? NULL : &at_end,
	     keep, &residency);
	/* Only the runtime measures it. A sender that has not must not hide the others. */
	if (residency.resident_bytes == UNKNOWN ||
	    !(service = reader_allocated(services->reader,
					 table_insert(&services->sums, &key, NULL))))
		return;
	service->name = name;
	resident_add(&service->sum, &residency);
}

void resident_by_service(const struct scope *scope, service_resident_visitor *visit, void *argument)
{
	struct services services = {scope->report->reader, scope->range.to_ms,
				    TABLE_OF(struct service_sum)};

	scope_processes(scope, add_to_service, &services);
	TABLE_FOREACH (struct service_sum, service, &services.sums)
		visit(argument, service->name, resident_parts_of(&service->sum)->all);
	table_free(&services.sums);
}
