#include "daemon/query/engine/gate_growth.h"

#include <math.h>

#include "daemon/query/engine/json.h"

/* A stack counts as rising once it has reached a new high this often. */
#define SAMPLES_TO_SHOW 3

struct leaking_process {
	int64_t key; /* its row */
	struct process process;
	struct gate gate;
};

struct growth_gate growth_gate_new(struct report *report)
{
	struct threshold threshold = {0};

	if (report->request->fail_above)
		threshold_parse_rate(report->request->fail_above, &threshold);
	return (struct growth_gate){report, threshold.amount, INFINITY,
				    TABLE_OF(struct leaking_process)};
}

void growth_gate_note_process(struct growth_gate *gate, const struct process *process,
			      const struct tracks *tracks)
{
	int64_t ms = MAX(tracks->times_ms[tracks->count - 1] - tracks->times_ms[0], 1);

	gate->least_visible_rate =
		fmin(gate->least_visible_rate, (double)process->series->sample_bytes *
						       SAMPLES_TO_SHOW * SECOND_MS / (double)ms);
}

void growth_gate_note_stack(struct growth_gate *gate, const struct process *process,
			    int64_t context, double bytes_per_second, double variance)
{
	struct leaking_process *leaking;

	if (!gate->report->request->fail_above ||
	    !(leaking = reader_allocated(gate->report->reader,
					 table_insert(&gate->processes, &process->row, NULL))))
		return;
	leaking->process = *process;
	leaking->gate.threshold = gate->threshold;
	leaking->gate.value += bytes_per_second;
	leaking->gate.variance += variance;
	culprits_offer(&leaking->gate.culprits, (struct culprit){bytes_per_second, context, NULL});
}

static void answer_for(struct report *report, const struct leaking_process *leaking)
{
	const struct process *process = &leaking->process;

	json_object_update_new(gate_answer(&leaking->gate, report),
			       json_pack("{so ss ss}", "pid", optional_to_json(process->pid),
					 "service", process->series->service, "host",
					 process->series->host));
}

static void judge(const struct growth_gate *gate)
{
	const struct leaking_process *worst = NULL;

	TABLE_FOREACH (struct leaking_process, each, &gate->processes)
		if (!worst || gate_excess(&each->gate) > gate_excess(&worst->gate))
			worst = each;
	if (isinf(gate->least_visible_rate))
		gate_answer_unknown(gate->report, "no process has reported for long enough",
				    "run it longer, or with a shorter --interval; a daemon also "
				    "needs a --window as short");
	else if (gate->least_visible_rate > gate->threshold &&
		 (!worst || gate_excess(&worst->gate) <= 0))
		gate_answer_unknown(gate->report,
				    "there are too few samples: a leak of that rate would not show",
				    "run it longer, or with '--sample all' or a smaller --sample");
	else if (worst)
		answer_for(gate->report, worst);
	else
		gate_answer(&(struct gate){.threshold = gate->threshold}, gate->report);
}

void growth_gate_judge(struct growth_gate *gate)
{
	if (gate->report->request->fail_above && !gate_answer_if_empty(gate->report))
		judge(gate);
	table_free(&gate->processes);
}
