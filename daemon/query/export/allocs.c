/* The route at which Parca and Alloy scrape a Go program's heap. */
#include "daemon/query/export/scrape_totals.h"

static void write_samples(struct scrape_totals *totals, const struct scope *scope)
{
	/* Always the same types, and no duration, which would mark the values as differences. */
	struct pprof_header header = {
		{&metric_allocs, &metric_alloc_bytes, &metric_live_objects, &metric_live_bytes},
		&metric_alloc_bytes,
		scope->report->request->now_ms,
		0};
	struct buf samples = {0};

	TABLE_FOREACH (struct scrape_entry, entry, &totals->entries) {
		struct figures figures = scrape_figures(entry);

		if (entry->size)
			pprof_put_sample(
				&samples,
				(struct slice){totals->names.data + entry->start, entry->size},
				&figures, &header);
	}
	pprof_finish(&totals->pprof, scope, &header, &samples);
}

static int report_allocs(struct report *report)
{
	scrape_totals_write(report, GROUP_STACK, write_samples);
	report->content_type = "application/octet-stream";
	report->result = json_object();
	return 0;
}

ROUTE(allocs) = {"GET", "/debug/pprof/allocs", TAKES_SERIES | TAKES_KIND, report_allocs, NULL};
