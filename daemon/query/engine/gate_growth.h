/* `growth --fail-above` judges each process by the sum of its rising stacks' rates. */
#pragma once

#include "daemon/query/engine/gate.h"
#include "daemon/query/engine/tracks.h"

struct growth_gate {
	struct report *report;
	double threshold; /* in bytes per second, like the next */
	double least_visible_rate;
	struct table processes;
};

/* Without --fail-above, the other functions do nothing. */
struct growth_gate growth_gate_new(struct report *report);

/* For each process that is examined, and for each of its rising stacks. */
void growth_gate_note_process(struct growth_gate *gate, const struct process *process,
			      const struct tracks *tracks);
void growth_gate_note_stack(struct growth_gate *gate, const struct process *process,
			    int64_t context, double bytes_per_second, double variance);

/* Call it once the answer has its summary. It frees the gate. */
void growth_gate_judge(struct growth_gate *gate);
