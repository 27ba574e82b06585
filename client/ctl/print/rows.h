/* How the reports that list contexts print them. */
#pragma once

#include "client/ctl/print/grid.h"
#include "client/ctl/print/output.h"
#include "proto/request/request.h"

/* A report on its way to becoming a table. Its rows are not kept, only their cells. */
struct listing {
	const struct request *request;
	json_t *answer; /* without the rows */
	struct grid grid;
	size_t count; /* of the rows that have come */
};

/* The metric that an answer is ranked by. */
const struct metric *rows_metric(json_t *answer);

/* The answer's "idle_for" in words. */
const char *rows_idle_time(json_t *answer);

/* The columns for rows_id_cell and rows_site_cell. */
void rows_site_columns(struct grid *grid, const struct request *request);

/* The answer's range and totals, in two or three lines. */
void rows_print_summary(json_t *answer);

/* A context's short id, for `show`. */
void rows_id_cell(struct grid *grid, json_t *row);

bool rows_is_overflow(json_t *row);

/* Where a context allocates and who calls that, in one line; for a group, its key. */
void rows_site_cell(struct grid *grid, json_t *row);

/* Prints the table, and says so if the limit left rows out. */
void rows_print(struct listing *listing);

/* An array of texts, each cut to at most `most` bytes. */
void rows_list_cell(struct grid *grid, json_t *texts, int most);

void rows_labels_cell(struct grid *grid, json_t *labels);
