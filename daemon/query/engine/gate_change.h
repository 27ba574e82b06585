/* `diff --fail-above` judges the change of the total. */
#pragma once

#include "daemon/query/engine/comparison.h"
#include "daemon/query/engine/gate.h"

/* Each side's total, as the diff gives it. NAN is unknown. */
struct gate_totals {
	double value, variance, base, base_variance;
};

/* Call it once the answer has its summary. */
void gate_judge_change(struct comparison *comparison, struct gate_totals totals,
		       const struct culprits *culprits);
