/* Chooses contexts by their frames: --focus, --containing, --row and --zoom. */
#pragma once

#include "daemon/query/engine/scope.h"

/* Finds what the request names. If that fails, no context is admitted. */
void selection_prepare(struct scope *scope);

bool selection_admits(struct scope *scope, int64_t context);
