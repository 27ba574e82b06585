#include "client/runtime/report/report.h"

#include "client/runtime/core/blocks.h"
#include "client/runtime/core/identity.h"
#include "client/runtime/core/settings.h"
#include "client/runtime/report/module_files.h"
#include "client/runtime/report/spool.h"
#include "proto/base/clock.h"

static struct WIPED_ON_FORK {
	bool has_stream;
	unsigned side;
	struct stream stream;
	struct wire_stack stack;
} report;

static const struct report_sources *sources;

void report_init(const struct report_sources *given)
{
	sources = given;
	runtime_wipe_on_fork(&report, sizeof report);
}

struct stream *report_stream(void)
{
	return report.has_stream ? &report.stream : NULL;
}

static bool announce(struct context *context)
{
	struct wire_stack *stack = &report.stack;

	if (context->announced)
		return true;
	stack->id = context->number;
	stack->cut = context->cut;
	stack->depth = context->depth;
	for (size_t i = 0; i < stack->depth; i++) {
		stack->frames[i] = frame_unpack(context->frames[i]);
		if (stack->frames[i].module &&
		    !module_files_announce(&report.stream, (unsigned)stack->frames[i].module))
			return false;
	}
	context->announced = stream_define_stack(&report.stream, stack);
	return context->announced;
}

static void report_context(struct context *context, unsigned side)
{
	const struct activity *activity = context->sides[side];
	struct record record = {.stack = context->number,
				.has_live = context->holding || context->was_live};

	if (activity) {
		record.allocated = activity->allocated;
		record.freed = activity->freed;
	}
	if (context->holding) {
		record.live = context->holding->live;
		record.held = context->holding->held;
	}
	/* Without memory the activity stays, and goes out when its side's turn returns. */
	if (!record_is_empty(&record) && announce(context) &&
	    stream_add_record(&report.stream, &record)) {
		context->was_live = record.live.count;
		context_forget_side(context, side);
	}
	context_forget_holding(context);
	if (sources->add_idle)
		sources->add_idle(&report.stream, context);
}

void report_scan(bool (*is_awaited)(void))
{
	if (sources->scan)
		sources->scan(is_awaited);
}

void report_make(enum wire_ending ending, int64_t exit_status, int descriptor_floor)
{
	struct wire_status status = {
		.ending = ending, .exit_status = exit_status, .has_stats = true};
	unsigned side = report.side;

	if (!report.has_stream && !(report.has_stream = stream_init(
					    &report.stream, &settings.places, identity_greeting())))
		return;
	report.stream.descriptor_floor = descriptor_floor;
	/* An exec may fail again and again, so its reports have a limit too. */
	if (ending != WIRE_GOODBYE &&
	    report.stream.queue.size >= STREAM_QUEUE_LIMIT * (ending == WIRE_EXEC ? 4 : 1))
		return;
	report.side = !side;
	sources->survey_heap(side, ending != WIRE_RUNNING);
	blocks_survey(side);
	if (sources->end_survey)
		sources->end_survey();
	stream_begin_report(&report.stream, wall_ms());
	for (uint32_t number = 1, count = contexts_count(); number <= count; number++)
		report_context(contexts_get(number), side);
	status.dropped = this_process.dropped;
	status.gaps = this_process.gaps;
	sources->read_stats(&status.stats);
	status.residency = runtime_residency(true);
	status.stats.resident_bytes = status.residency.resident_bytes;
	status.has_residency = status.residency.resident_bytes != UNKNOWN;
	stream_end_report(&report.stream, &status);
}

void report_spool(void)
{
	struct spool_file file;

	if (report.has_stream && spool_open(&file, identity_greeting()->process_id))
		spool_close(&file, spool_write(&file, &report.stream.definitions) &&
					   spool_write(&file, &report.stream.queue));
}

void report_release(void)
{
	if (report.has_stream)
		stream_release(&report.stream);
	module_files_close();
}
