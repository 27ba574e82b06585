/* Says which part of a request left its answer empty, and what there is instead. */
#pragma once

#include "daemon/query/engine/report.h"

/* Returns the name of the parameter at fault, or NULL if none is. */
const char *empty_explain(struct report *report, const struct filter *filter, struct problem *why);

/* Adds "empty": {"filter", "reason", "hint"} to an answer. */
void empty_add(json_t *result, struct report *report, const struct filter *filter);
