/*
 * Totals for scrapers, which take differences. Sums of stored rows fall when rows expire or are
 * deleted, so the daemon keeps running totals for each filter that is scraped, and adds only rises.
 */
#pragma once

#include "daemon/query/export/pprof.h"

struct running_total {
	int64_t total;
	int64_t stored, seen; /* what the rows add up to: now, and at the scrape before */
};

struct scrape_entry {
	struct hash128 key;
	struct running_total count, bytes;
	struct tally live;
	bool has_live, lacks_counts, is_overflow;
	size_t start, size; /* within `names`: a service's, or a stack for pprof */
};

struct scrape_totals {
	struct hash128 key;
	int64_t since_ms; /* earlier rows are in the totals for good, and are not read again */
	int64_t used_ms;
	int64_t serial; /* differs once the totals have started again */
	struct table entries;
	struct buf names;
	struct pprof pprof;
};

static inline struct figures scrape_figures(const struct scrape_entry *entry)
{
	return (struct figures){{.count = entry->count.total, .bytes = entry->bytes.total},
				entry->live,
				true,
				entry->has_live,
				entry->lacks_counts,
				.accesses = UNKNOWN};
}

typedef void scrape_writer(struct scrape_totals *totals, const struct scope *scope);

/*
 * Brings the totals of the request's filter up to date, by GROUP_STACK or GROUP_SERVICE, and writes
 * them. This must be the report's first read, so that each scrape sees a later snapshot than the
 * last.
 */
void scrape_totals_write(struct report *report, enum group group, scrape_writer *write);
