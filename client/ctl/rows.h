/* How the reports that list contexts print them. */
#pragma once

#include "client/ctl/grid.h"
#include "client/ctl/output.h"

/* The answer's range and totals, in two or three lines. */
void rows_print_summary(json_t *answer);

/* A context's short id, for `show`. */
void rows_id_cell(struct grid *grid, json_t *row);

/* Where a context allocates and who calls that, in one line; for a group, its key. */
void rows_site_cell(struct grid *grid, json_t *row);

/* Says so if the limit left rows out. */
void rows_print_remainder(json_t *answer);
