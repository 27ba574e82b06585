/* Resident memory over time, for `timeline` and `growth`. */
#pragma once

#include "daemon/query/engine/scope.h"

/* `count` steps from `origin_ms` on, and the stored rows that cover them. */
struct steps {
	const struct range *range;
	int64_t origin_ms, step_ms;
	size_t count;
};

/* Writes a row for each step, with the sum at its end. Returns false if no process ran. */
bool resident_put_timeline(struct scope *scope, struct steps steps);

/* The processes whose RSS keeps rising, more than twice as fast as their stacks do. */
struct resident_growth {
	struct table stack_rates;
	json_t *rising;
};

struct resident_growth resident_growth_new(void);

/* Notes one rising stack of a process. All of them come before the process is examined. */
void resident_note_stack(struct resident_growth *growth, struct reader *reader,
			 const struct process *process, double per_ms);

/* There are at most TREND_MAX_POINTS steps. */
void resident_examine(struct resident_growth *growth, struct reader *reader,
		      const struct process *process, struct steps steps);

/* Adds the fastest to the report's result, and frees `growth`. */
void resident_answer(struct resident_growth *growth, struct report *report);
