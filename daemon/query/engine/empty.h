/* Explains which part of a request made its answer empty, and suggests values that exist. */
#pragma once

#include "daemon/query/engine/report.h"

/* Returns the name of the parameter at fault, or NULL if none is. */
const char *empty_explain(struct report *report, const struct filter *filter, struct problem *why);

/* Adds "empty": {"filter", "reason", "hint"} to the result. `parameter` may be NULL. */
void empty_set(struct report *report, const char *parameter, const char *reason, const char *hint);

/* The same, with what empty_explain finds. */
void empty_add(struct report *report, const struct filter *filter);

/* An export with nothing in it is an error. Describes that, and returns it. */
int empty_refuse_export(struct report *report);
