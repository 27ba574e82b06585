#include "daemon/query/keys.h"

#include <inttypes.h>
#include <jansson.h>

#define UNKNOWN_NAME "[unknown]"

bool key_is_of_series(enum group group)
{
	return group >= GROUP_SERVICE;
}

void key_put_function(struct buf *out, const struct stored_location *location,
		      const struct stored_frame *frame)
{
	if (frame->function)
		buf_put_text(out, frame->function);
	else if (location->module)
		buf_printf(out, "%s+0x%" PRIx64, location->module->name, location->address);
	else
		buf_put_text(out, UNKNOWN_NAME);
}

static void put_line(struct buf *out, const struct stored_location *location,
		     const struct stored_frame *frame)
{
	if (frame->file && frame->line != UNKNOWN) {
		buf_printf(out, "%s:%" PRId64, frame->file, frame->line);
		return;
	}
	key_put_function(out, location, frame);
	if (frame->function && location->module)
		buf_printf(out, " (%s+0x%" PRIx64 ")", location->module->name, location->address);
}

static void put_of_context(struct buf *out, struct reader *reader, enum group group, int64_t handle)
{
	const struct stored_location *location;
	struct stored_context context;

	reader_context(reader, handle, &context);
	if (group == GROUP_STACK) {
		buf_put_text(out, context.id);
		return;
	}
	location = reader_location(reader, context.depth ? context.locations[0] : 0);
	if (group == GROUP_LINE)
		put_line(out, location, &location->frames[0]);
	else if (group == GROUP_FUNCTION)
		key_put_function(out, location, &location->frames[0]);
	else
		buf_put_text(out, location->module ? location->module->name : UNKNOWN_NAME);
}

static bool put_label(struct buf *out, const char *labels, const char *key)
{
	json_t *all = json_loads(labels, 0, NULL);
	const char *value = json_string_value(json_object_get(all, key));
	bool found = value;

	if (value)
		buf_put_text(out, value);
	json_decref(all);
	return found;
}

bool key_put(struct buf *out, struct reader *reader, enum group group, const char *label,
	     const struct stored_series *series, int64_t context)
{
	switch (group) {
	case GROUP_SERVICE:
		buf_put_text(out, series->service);
		return true;
	case GROUP_HOST:
		buf_put_text(out, series->host);
		return true;
	case GROUP_BUILD:
		buf_put_text(out, series->build_id);
		return series->build_id[0];
	case GROUP_LABEL:
		return put_label(out, series->labels, label);
	default:
		put_of_context(out, reader, group, context);
		return true;
	}
}
