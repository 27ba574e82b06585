#include "proto/fleet/definitions.h"

#include "proto/base/coder.h"
#include "proto/base/text.h"

#define MAX_TEXT ((size_t)64 << 10)

enum section {
	SECTION_MODULE = 1,
	SECTION_LOCATION = 2,
	SECTION_CONTEXT = 3,
};

struct reading {
	const struct definitions_visitor *visitor;
	void *argument;
	size_t modules, locations;
};

static void code_module(struct coder *coder, struct module_info *module)
{
	module->uid = code_within(coder, module->uid, 0, UINT32_MAX);
	module->build_id = code_text(coder, module->build_id, (size_t)2 * WIRE_MAX_BUILD_ID);
	module->name = code_text(coder, module->name, MAX_TEXT);
	module->path = code_text(coder, module->path, MAX_TEXT);
	module->code_address = code_optional(coder, module->code_address);
	module->is_system = code_flag(coder, module->is_system);
}

static void code_location(struct coder *coder, struct defined_location *location, size_t modules)
{
	location->module =
		(size_t)code_within(coder, (int64_t)location->module, 0, (int64_t)modules - 1);
	location->address = code_bits(coder, location->address);
	code_symbols(coder, &location->symbols);
	if (coder->out ? location->function_start : coder->in.left)
		location->function_start = code_bits(coder, location->function_start);
}

static void code_context(struct coder *coder, struct defined_context *context, size_t locations)
{
	context->id = code_bits(coder, context->id);
	context->uid = code_within(coder, context->uid, 0, UINT32_MAX);
	context->cut = code_flag(coder, context->cut);
	context->depth = (size_t)code_within(coder, (int64_t)context->depth, 0, WIRE_MAX_DEPTH);
	for (size_t i = 0; i < context->depth; i++)
		context->locations[i] = (size_t)code_within(coder, (int64_t)context->locations[i],
							    0, (int64_t)locations);
}

static void end_section(struct buf *out, enum section tag, struct buf *content)
{
	section_put(out, tag, content);
	buf_free(content);
}

void definitions_put_module(struct buf *out, struct module_info *module)
{
	struct buf content = {0};

	code_module(&(struct coder){.out = &content}, module);
	end_section(out, SECTION_MODULE, &content);
}

void definitions_put_location(struct buf *out, struct defined_location *location)
{
	struct buf content = {0};

	code_location(&(struct coder){.out = &content}, location, DEFINITIONS_MAX_ITEMS);
	end_section(out, SECTION_LOCATION, &content);
}

void definitions_put_context(struct buf *out, struct defined_context *context)
{
	struct buf content = {0};

	code_context(&(struct coder){.out = &content}, context, DEFINITIONS_MAX_ITEMS);
	end_section(out, SECTION_CONTEXT, &content);
}

static void read_module(struct reading *reading, struct coder *coder)
{
	struct module_info module = {0};

	code_module(coder, &module);
	/* The build id becomes part of a path on the collector, so it must be hex. */
	if (strlen(module.build_id) < 2 || !text_is_hex(module.build_id))
		cursor_fail(&coder->in);
	reading->modules++;
	if (reading->visitor && !coder->in.failed)
		reading->visitor->module(reading->argument, &module);
}

static void read_location(struct reading *reading, struct coder *coder)
{
	struct defined_location location = {0};

	code_location(coder, &location, reading->modules);
	reading->locations++;
	if (reading->visitor && !coder->in.failed)
		reading->visitor->location(reading->argument, &location);
}

static void read_context(struct reading *reading, struct coder *coder)
{
	struct defined_context context = {0};

	code_context(coder, &context, reading->locations);
	if (reading->visitor && !coder->in.failed)
		reading->visitor->context(reading->argument, &context);
}

bool definitions_read(struct slice bytes, const struct definitions_visitor *visitor, void *argument)
{
	struct reading reading = {visitor, argument, 0, 0};
	struct cursor in = cursor_over(bytes);
	struct coder coder;
	uint64_t tag;

	for (size_t count = 1; section_next(&in, &tag, &coder); count++) {
		if (tag == SECTION_MODULE)
			read_module(&reading, &coder);
		else if (tag == SECTION_LOCATION)
			read_location(&reading, &coder);
		else if (tag == SECTION_CONTEXT)
			read_context(&reading, &coder);
		if (coder.in.failed || count == DEFINITIONS_MAX_ITEMS)
			return false;
	}
	return !in.failed;
}
