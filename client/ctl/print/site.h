/* A row's site and its callers in one line, shortened so that rows can still be told apart. */
#pragma once

#include <jansson.h>

#include "client/ctl/print/grid.h"

/* Adds a column for site_cell. */
void site_column(struct grid *grid, const char *title);

/* `row` has "frames" and "site". */
void site_cell(struct grid *grid, json_t *row);

/* If most rows have one site, prints how to see its callers. Call it before grid_free. */
void site_suggest_skip(const struct grid *grid);

/* For a row that sums a function or a line without a name, and has its `caller`. */
void site_cell_of_group(struct grid *grid, json_t *row);
