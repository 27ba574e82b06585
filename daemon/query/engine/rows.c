#include "daemon/query/engine/rows.h"

#include <assert.h>
#include <inttypes.h>

#include "daemon/query/engine/csv.h"
#include "daemon/query/engine/json.h"

struct text_place {
	size_t start, size;
};

static int append(const char *bytes, size_t size, void *out)
{
	buf_put(out, bytes, size);
	return 0;
}

static void dump(struct buf *out, json_t *value, size_t flags)
{
	out->failed |= json_dump_callback(value, append, out, JSON_STYLE | flags) < 0;
}

static json_t *frame_to_json(struct report *report, uint32_t index)
{
	const struct named_frame *named = stacks_frame(&report->stacks, index);
	const struct stored_module *module = named->location->module;
	const struct frame *frame = named->frame;
	uint64_t start = named->lacks_symbol ? named->location->function_start : 0;

	return json_pack(
		"{ss? ss? ss? so so sb ss? ss? so so* ss*}", "function", frame->function,
		"linkage_name", frame->linkage_name, "file", frame->file, "line",
		optional_to_json(frame->line), "column", optional_to_json(frame->column), "inlined",
		frame->inlined, "module", module ? module->name : NULL, "build_id",
		module ? module->build_id : NULL, "address",
		module && !location_is_named(named->location->address)
			? json_sprintf("0x%" PRIx64, named->location->address)
			: json_null(),
		"function_start", start ? json_sprintf("0x%" PRIx64, start) : NULL, "label",
		report->rows.labels_frames ? stacks_label(&report->stacks, named->name) : NULL);
}

/* Frames are most of an answer and recur in many rows, so each is made into text only once. */
static void put_frame(struct report *report, uint32_t index)
{
	struct buf *places = &report->rows.frame_places, *texts = &report->rows.frame_texts;
	struct text_place *place;

	while (BUF_COUNT(places, struct text_place) <= index)
		if ((report->body.failed |=
		     !buf_push(places, &(struct text_place){0}, sizeof *place)))
			return;
	place = BUF_ITEMS(places, struct text_place) + index;
	if (!place->size) {
		json_t *frame = frame_to_json(report, index);

		place->start = texts->size;
		dump(texts, frame, 0);
		place->size = texts->size - place->start;
		json_decref(frame);
	}
	if (!(report->body.failed |= texts->failed))
		buf_put(&report->body, texts->data + place->start, place->size);
}

/* Adds the keys that come before the frames. A stack that was not recorded has no frames. */
static struct named_stack begin_stack(struct report *report, json_t *row, int64_t context)
{
	struct named_stack stack = stacks_read(&report->stacks, context, STACK_WHOLE);

	json_object_set_new(row, "cut", json_boolean(stack.cut));
	json_object_set_new(row, "site",
			    json_integer((json_int_t)stacks_site(&report->stacks, &stack)));
	stack.depth = stack.recorded ? stack.depth : 0;
	return stack;
}

void rows_add_stack(struct report *report, json_t *row, int64_t context)
{
	struct named_stack stack = begin_stack(report, row, context);
	json_t *frames;

	if (report->request->csv) {
		csv_add_stack(row, &report->stacks, &stack);
		return;
	}
	frames = json_array();
	for (size_t i = 0; i < stack.depth; i++)
		json_array_append_new(frames, frame_to_json(report, stack.frames[i]));
	json_object_set_new(row, "frames", frames);
}

static void end_row(struct report *report, json_t *row)
{
	assert(!report->rows.has_ended);
	report->rows.count++;
	json_decref(row);
	report_flush(report);
}

void rows_put(struct report *report, json_t *row)
{
	if (report->request->csv) {
		csv_put_row(report, row);
	} else {
		buf_put_text(&report->body, report->rows.count ? "," : "");
		dump(&report->body, row, 0);
	}
	end_row(report, row);
}

void rows_put_with_stack(struct report *report, json_t *row, int64_t context, json_t *more)
{
	struct buf *out = &report->body;
	struct named_stack stack;

	if (report->request->csv) {
		rows_add_stack(report, row, context);
		json_object_update_new(row, more);
		rows_put(report, row);
		return;
	}
	stack = begin_stack(report, row, context);
	buf_put_text(out, report->rows.count ? ",{" : "{");
	dump(out, row, JSON_EMBED);
	buf_put_text(out, ",\"frames\":[");
	for (size_t i = 0; i < stack.depth; i++) {
		buf_put_text(out, i ? "," : "");
		put_frame(report, stack.frames[i]);
	}
	buf_put_text(out, more ? "]," : "]");
	if (more)
		dump(out, more, JSON_EMBED);
	buf_put_byte(out, '}');
	json_decref(more);
	end_row(report, row);
}

void rows_end(struct report *report, size_t count)
{
	json_object_set_new(report->result, "row_count", json_integer((json_int_t)count));
	report->rows.has_ended = true;
}

void rows_begin_part(struct report *report)
{
	buf_put_text(&report->body, "{\"rows\":[");
}

void rows_end_part(struct report *report)
{
	buf_put_text(&report->body, "],");
	dump(&report->body, report->result, JSON_EMBED);
	buf_put_byte(&report->body, '}');
	report->rows.count = 0;
	report->rows.has_ended = false;
}

void rows_finish(struct report *report)
{
	bool has_rows = report->rows.has_ended;
	json_t *gate;

	assert(has_rows || !report->rows.count);
	if (report->request->csv) {
		csv_finish(report);
		return;
	}
	buf_put_byte(&report->head, '{');
	dump(&report->head, report->result, JSON_EMBED);
	buf_put_text(&report->head, has_rows ? ",\"rows\":[" : "");
	buf_put_text(&report->body, has_rows ? "]}\n" : "}\n");
	/* The verdict is also in the summary, for a client that passes the body on unread. */
	gate = json_incref(json_object_get(report->result, "gate"));
	json_object_clear(report->result);
	if (gate)
		report->body.failed |= json_object_set_new(report->result, "gate", gate) < 0;
	report->content_type = JSON_TYPE;
}
