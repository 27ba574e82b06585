/* Which series and times are a comparison's target, and which are its base. */
#pragma once

#include "daemon/query/engine/scope.h"

/* Does scope_find for both. */
void sides_find(struct scope *target, struct scope *base, struct report *report);

/* Opens what a report on one profile is about: the filter, or with a base one side of the diff. */
void side_open(struct scope *scope, struct report *report);

bool sides_overlap(const struct scope *a, const struct scope *b);

/* Warns if one side has more only because it is longer. */
void sides_warn_of_spans(const struct scope *target, const struct scope *base);
