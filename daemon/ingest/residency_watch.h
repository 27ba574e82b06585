/* Measures one process's resident memory, on its table's reading thread and within a CPU budget. */
#pragma once

#include "proto/model/residency.h"

struct residency_watch {
	/*
	 * The process's own descriptor of its smaps_rollup, or -1. The loop sets it, and closes it.
	 */
	_Atomic int rollup_fd;
	bool is_rollup_checked, is_rollup_valid;

	struct residency now;
	struct residency at_rollup; /* as it was when PSS was last read */
	int64_t statm_bytes, reported_bytes, reported_pss_bytes;
	int64_t status_ms, rollup_ms; /* when each was last read, or 0 */
	int64_t rollup_cost_us;
};

void residency_watch_init(struct residency_watch *watch, int rollup_fd);

/* Brings `now` up to date. False if /proc does not show the process's memory. */
bool residency_watch_measure(struct residency_watch *watch, int64_t pid, int64_t now_ms);

/* Whether `now` is so far from what was last reported that it is worth a report. */
bool residency_watch_has_news(const struct residency_watch *watch);

/* Returns `now`, and notes it as reported. */
struct residency residency_watch_report(struct residency_watch *watch);
