/* What the services of a scope have given up to make room, and what that means for an answer. */
#pragma once

#include "daemon/query/engine/scope.h"

/* Before the scope's range is chosen: it can use only the fine rows that all its services have. */
void evicted_narrow_resolutions(struct scope *scope);

/* Afterwards: adds a warning to the report for each kind of thing that the range lacks. */
void evicted_warn(struct scope *scope);
