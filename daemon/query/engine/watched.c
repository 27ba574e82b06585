#include "daemon/query/engine/watched.h"

#include <inttypes.h>

#include "proto/model/gaps.h"

void watched_note(struct watched *watched, const struct process *process)
{
	const struct process *latest = &watched->latest;

	if (!(process->gaps & (GAP_ATTACHED | GAP_DETACHED)))
		return;
	if (!watched->count++ || process->started_ms > latest->started_ms ||
	    (process->started_ms == latest->started_ms && process_order(process, latest) < 0))
		watched->latest = *process;
}

void watched_warn(struct report *report, const struct watched *watched)
{
	const struct process *process = &watched->latest;
	char time[TIME_TEXT_SIZE];
	struct buf text = {0};

	if (!watched->count)
		return;
	if (process->pid != UNKNOWN)
		buf_printf(&text, "pid %" PRId64 " of ", process->pid);
	buf_printf(&text, "%s on %s was watched only", process->series->service,
		   process->series->host);
	if (process->gaps & GAP_ATTACHED) {
		format_time(time, process->started_ms);
		buf_printf(&text, " since %s", time);
	}
	if (process->gaps & GAP_DETACHED && process->ended_ms != UNKNOWN) {
		format_time(time, process->ended_ms);
		buf_printf(&text, " until %s", time);
	}
	buf_put_text(&text, ", so its other blocks are unknown");
	if (watched->count > 1)
		buf_printf(&text, "; 'memprofctl processes' has the times of %" PRId64 " more",
			   watched->count - 1);
	report_warn(report, json_string(buf_text(&text)));
	buf_free(&text);
}
