/* The verdict of --fail-above, which goes into an answer under "gate". */
#pragma once

#include "daemon/query/engine/report.h"
#include "proto/request/threshold.h"

#define GATE_MAX_CULPRITS 5

struct culprit {
	double value;	 /* its part of the gate's */
	int64_t context; /* for a stack */
	const char *key; /* for a group; NULL for a stack */
};

/* The largest first. All zeros is an empty list. */
struct culprits {
	size_t count;
	struct culprit all[GATE_MAX_CULPRITS];
};

struct gate {
	double value, threshold;
	double variance; /* of their difference */
	struct culprits culprits;
};

/* Keeps it if it is among the largest. */
void culprits_offer(struct culprits *culprits, struct culprit culprit);

/* By how much the value passes the threshold, beyond two standard errors. */
double gate_excess(const struct gate *gate);

/* Each adds the verdict to the report's result. The first returns it, for more keys. */
json_t *gate_answer(const struct gate *gate, struct report *report);
void gate_answer_unknown(struct report *report, const char *reason, const char *hint);

/* If the answer is empty, that is the reason for no verdict. Returns whether it is. */
bool gate_answer_if_empty(struct report *report);
