/*
 * The answers of the routes at which Parca, Alloy and `go tool pprof` ask for a Go program's heap.
 */
#pragma once

#include "daemon/query/engine/report.h"

/* What these reports take as their `argument`. */
struct scrape {
	const struct metric *default_type;
	struct buf *baseline; /* for the change over some seconds: the totals at their start */
};

/* The running totals, as pprof. With a baseline, how they have changed since that was noted. */
int scrape_report_profile(struct report *report);

/* Fills the baseline, and gives no answer. */
int scrape_note_baseline(struct report *report);

/* What is stored, in the text that Go gives for debug=1. */
int scrape_report_text(struct report *report);
