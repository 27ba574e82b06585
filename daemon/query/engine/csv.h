/* Any report's rows as CSV. A nested key becomes a column such as "mib.MinSize". */
#pragma once

#include "daemon/query/engine/report.h"

/* Adds the cells that stand for a row's frames. */
void csv_add_stack(json_t *row, struct stacks *stacks, const struct named_stack *stack);

void csv_put_row(struct report *report, json_t *row);

/* Puts the titles before the rows, and leaves only the warnings in the result. */
void csv_finish(struct report *report);
