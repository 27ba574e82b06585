#include "daemon/query/engine/evicted.h"

static bool concerns(const struct scope *scope, const struct eviction *eviction)
{
	const struct filter *filter = &scope->filter;
	struct series_set matching = series_set_of(&scope->matching);

	if (!filter_matches(filter->service, eviction->service.name) ||
	    (filter->uid != UNKNOWN && filter->uid != eviction->service.uid))
		return false;
	if (!filter->host && !filter->label_count && !filter->build)
		return true;
	for (const struct stored_series *each = matching.all; each < matching.all + matching.count;
	     each++)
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
