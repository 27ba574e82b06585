/* `cold` for profiles from `run --idle`. */
#pragma once

#include "daemon/query/engine/sums.h"

/* Lists the stacks that hold idle bytes, the most first. */
void cold_answer_from_idle(struct sums *sums);
