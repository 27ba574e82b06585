/* What the parts of a merge share, for one transaction. */
#pragma once

#include "daemon/store/merge.h"

struct merge_state {
	struct merge *merge;
	struct db *db;
	struct resolution resolutions[RESOLUTION_IDS]; /* the database's */
	struct reader source;
	struct id_map contexts, locations; /* from the file's rows to the database's */

	/* Of the series that is being copied. */
	const struct series *series;
	int64_t series_row;
	struct range range; /* all time, in the finest rows that the file has whole */
	struct buf rows;    /* struct restored_row: read, but not written yet */
};

/* merge_contexts.c: the database's row for one of the file's contexts, which is added if new. */
int64_t merge_context_row(struct merge_state *state, int64_t handle);

/* merge_figures.c */
void merge_windows(struct merge_state *state);
void merge_process(void *state, const struct process *process);
