#include "daemon/query/engine/evicted.h"

#include "daemon/query/engine/json.h"

/* Of one kind of eviction, the latest that touches the range, and whose it is. */
struct lack {
	int64_t before_ms;
	char service[WIRE_MAX_NAME + 1];
	bool of_others_too;
};

struct lacks {
	const struct scope *scope;
	struct lack of[EVICTED_STACKS + 1];
};

static bool concerns(const struct scope *scope, const struct eviction *eviction)
{
	const struct filter *filter = &scope->filter;
	struct series_set matching = series_set_of(&scope->matching);

	if (!filter_matches(filter->service, eviction->service.name) ||
	    (filter->uid != UNKNOWN && filter->uid != eviction->service.uid))
		return false;
	if (!filter->host && !filter->label_count && !filter->build)
		return true;
	for (const struct series *each = matching.all; each < matching.all + matching.count; each++)
		if (strcmp(each->service, eviction->service.name) == 0 &&
		    (!eviction->build_id[0] || strcmp(each->build_id, eviction->build_id) == 0))
			return true;
	return false;
}

/* There is nothing coarser than days to turn to, so their loss is only warned of. */
static void narrow(void *argument, const struct eviction *eviction)
{
	struct scope *scope = argument;

	if (eviction->kind < RESOLUTION_IDS && eviction->kind != RESOLUTION_COARSEST &&
	    eviction->before_ms > scope->resolutions[eviction->kind].complete_since_ms &&
	    concerns(scope, eviction))
		scope->resolutions[eviction->kind].complete_since_ms = eviction->before_ms;
}

void evicted_narrow_resolutions(struct scope *scope)
{
	reader_evictions(scope->report->reader, narrow, scope);
}

/* An answer that lists all stacks shows the overflow context, which has a warning of its own. */
static bool matters(const struct scope *scope, int64_t kind)
{
	const struct request *request = scope->report->request;

	return kind == RESOLUTION_COARSEST || kind == EVICTED_PROCESSES ||
	       (kind == EVICTED_STACKS && (request->context || scope_narrows_contexts(scope)));
}

static void add_lack(void *argument, const struct eviction *eviction)
{
	struct lacks *lacks = argument;
	struct lack *lack;

	if (!matters(lacks->scope, eviction->kind) ||
	    eviction->before_ms <= lacks->scope->range.from_ms || !concerns(lacks->scope, eviction))
		return;
	lack = &lacks->of[eviction->kind];
	if (!lack->before_ms)
		snprintf(lack->service, sizeof lack->service, "%s", eviction->service.name);
	lack->of_others_too |= strcmp(lack->service, eviction->service.name) != 0;
	lack->before_ms = MAX(lack->before_ms, eviction->before_ms);
}

void evicted_warn(struct scope *scope)
{
	static const char *const warnings[EVICTED_STACKS + 1] = {
		[RESOLUTION_COARSEST] =
			"to stay within max-disk, the days of %s%s before %s were removed",
		[EVICTED_PROCESSES] =
			"to stay within max-disk, processes of %s%s that ended before %s were removed;"
			" their allocations still count, but not their live figures or statistics",
		[EVICTED_STACKS] =
			"to make room, stacks of %s%s from before %s were folded into " OVERFLOW_NAME
			", so a choice of stacks may miss some of its figures",
	};
	struct lacks lacks = {.scope = scope};

	reader_evictions(scope->report->reader, add_lack, &lacks);
	scope->processes_since_ms = lacks.of[EVICTED_PROCESSES].before_ms;
	for (size_t kind = 0; kind < COUNT_OF(lacks.of); kind++) {
		const struct lack *lack = &lacks.of[kind];
		json_t *time;

		if (!lack->before_ms)
			continue;
		time = time_to_json(lack->before_ms);
		report_warn(scope->report,
			    json_sprintf(warnings[kind], lack->service,
					 lack->of_others_too ? " and other services" : "",
					 time ? json_string_value(time) : ""));
		json_decref(time);
	}
}
