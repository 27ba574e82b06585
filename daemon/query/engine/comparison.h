/* The two sides of a diff, and what makes their figures comparable. */
#pragma once

#include "daemon/query/engine/json.h"

struct side {
	struct scope scope;
	struct sums sums;
	double divisor;	      /* 1, unless figures are normalized */
	int64_t sample_bytes; /* the coarsest sampling among its series */
};

struct comparison {
	const struct metric *metric;
	struct side target, base;
};

/* Collects both sides. With `group`, their keys match across builds. On success, close it. */
int comparison_open(struct comparison *comparison, struct report *report, const enum group *group);
void comparison_close(struct comparison *comparison);

/* Adds the summary of the target, and that of the base under "base". */
void comparison_add_summary(const struct comparison *comparison);

/* Whether sampling alone could well explain a change: it is within two standard errors. */
static inline bool change_is_within_error(double change, double variance)
{
	return variance > 0 && change * change <= 4 * variance;
}
