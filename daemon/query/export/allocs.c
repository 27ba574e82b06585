/* The route at which Parca and Alloy scrape a Go program's heap. */
#include "daemon/query/export/ledger.h"

static void write_samples(struct ledger *ledger, const struct scope *scope)
{
	/* Always the same types, and no duration, which would mark the values as differences. */
	struct pprof_header header = {
		{&metric_allocs, &metric_alloc_bytes, &metric_live_objects, &metric_live_bytes},
		&metric_alloc_bytes,
		scope->report->request->now_ms,
		0};
	struct buf samples = {0};

	TABLE_FOREACH (struct ledger_entry, entry, &ledger->entries) {
		struct figures figures = ledger_figures(entry);

		if (entry->size)
			pprof_put_sample(
				&samples,
				(struct slice){ledger->names.data + entry->start, entry->size},
				&figures, &header);
	}
	pprof_finish(&ledger->pprof, scope, &header, &samples);
}

static int report_allocs(struct report *report)
{
	ledger_scrape(report, GROUP_STACK, write_samples);
	report->content_type = "application/octet-stream";
	report->result = json_object();
	return 0;
}

ROUTE(allocs) = {"GET", "/debug/pprof/allocs", TAKES_SERIES, report_allocs, NULL};
