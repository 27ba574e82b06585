#include "client/runtime/report.h"

#include "client/runtime/blocks.h"
#include "client/runtime/settings.h"
#include "proto/util/clock.h"

static struct WIPED_ON_FORK {
	bool has_stream;
	struct stream stream;
	struct wire_hello hello;
	struct wire_stack stack;
} report;

void report_init(void)
{
	runtime_wipe_on_fork(&report, sizeof report);
}

struct stream *report_stream(void)
{
	return report.has_stream ? &report.stream : NULL;
}

static bool start_stream(int descriptor_floor)
{
	report.hello = settings.hello;
	report.hello.started_ms = this_process.started_wall_ms;
	stream_new_process_id(report.hello.process_id);
	modules_describe_program(&report.hello, descriptor_floor);
	report.has_stream = stream_init(&report.stream, &settings.places, &report.hello);
	return report.has_stream;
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
		    !modules_announce(&report.stream, (unsigned)stack->frames[i].module))
			return false;
	}
	context->announced = stream_define_stack(&report.stream, stack);
	return context->announced;
}

static void report_context(struct context *context, int side)
{
	struct activity *activity = &context->sides[side];
	struct record record;

	if (!activity->allocated.count && mib_is_empty(&activity->freed) && !context->live.count &&
	    !context->was_live)
		return;
	record = (struct record){
		.stack = context->number,
		.allocated = activity->allocated,
		.freed = activity->freed,
		.has_live = context->live.count || context->was_live,
		.live = context->live,
		.held = context->held,
	};
	/*
	 * Without memory the activity stays where it is, and goes out when its side's turn returns.
	 */
	if (announce(context) && stream_add_record(&report.stream, &record)) {
		context->was_live = context->live.count;
		activity->allocated = (struct tally){0};
		mib_clear(&activity->freed);
	}
	context->live = (struct tally){0};
	mib_clear(&context->held);
}

void report_make(enum wire_ending ending, int64_t exit_status, int descriptor_floor)
{
	struct wire_status status = {
		.ending = ending, .exit_status = exit_status, .dropped = this_process.dropped};
	int side;

	if (!report.has_stream && !start_stream(descriptor_floor))
		return;
	report.stream.descriptor_floor = descriptor_floor;
	if (ending != WIRE_GOODBYE && stream_is_full(&report.stream))
		return;
	side = blocks_survey();
	stream_begin_report(&report.stream, wall_ms());
	for (uint32_t number = 1, count = contexts_count(); number <= count; number++)
		report_context(contexts_get(number), side);
	stream_end_report(&report.stream, &status);
}

void report_release(void)
{
	if (report.has_stream)
		stream_release(&report.stream);
	modules_close_files();
}
