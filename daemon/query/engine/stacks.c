#include "daemon/query/engine/stacks.h"

#include <assert.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>

#include "proto/base/function_name.h"

/* Stands above a stack whose outer frames are not known, in a flame graph. */
#define CUT_STACK_ROOT "[cut short]"
#define MODULE_PREFIX "module:"
/* A made-up location for the overflow context, which has no frames. */
#define OVERFLOW_LOCATION (-1)

enum trait {
	TRAIT_SKIPPED = 1,
	TRAIT_FOCUSED = 2,
};

/* The range of `frames` that belongs to one location. */
struct frame_run {
	uint32_t first, count;
};

/* Functions that allocate only on behalf of their callers. docs/commands.md lists them. */
static const char *const wrappers[] = {
	"std::*",     "__gnu_cxx::*", "operator new*", "alloc::*",	 "<alloc::*",
	"__rust_*",   "__rdl_*",      "[xz]malloc",    "[xz]calloc",	 "[xz]realloc",
	"[xz]strdup", "xstrndup",     "xmemdup",       "strdup",	 "strndup",
	"__strdup",   "__strndup",    "__GI___strdup", "__GI___strndup", "reallocarray",
	"g_malloc*",  "g_realloc*",   "g_strdup",      "CRYPTO_*alloc",
};

void stacks_init(struct stacks *stacks, struct reader *reader, const struct request *request)
{
	*stacks = (struct stacks){reader, request, .names = TABLE_OF(struct function_name)};
}

void stacks_free(struct stacks *stacks)
{
	TABLE_FOREACH (struct function_name, name, &stacks->names)
		free(name->text);
	id_map_free(&stacks->locations);
	table_free(&stacks->names);
	id_map_free(&stacks->flawed);
	buf_free(&stacks->frames);
	buf_free(&stacks->frame_names);
	buf_free(&stacks->current);
	buf_free(&stacks->text);
}

uint32_t stacks_intern(struct stacks *stacks, const char *text)
{
	struct hash128 key = hash128(text, strlen(text));
	struct function_name *name =
		reader_allocated(stacks->reader, table_insert(&stacks->names, &key, NULL));

	if (!name)
		return 0;
	if (!name->text)
		name->text = reader_allocated(stacks->reader, strdup(text));
	return (uint32_t)table_index(&stacks->names, name);
}

static uint32_t name_of(struct stacks *stacks, const struct stored_location *location,
			const struct frame *frame)
{
	struct buf *text = &stacks->text;

	buf_truncate(text, 0);
	if (frame->function)
		buf_put(text, frame->function, function_name_size(frame->function));
	else if (location->module)
		buf_printf(text, "%s+0x%" PRIx64, location->module->name, location->address);
	else
		buf_put_text(text, "[unknown]");
	if (!buf_reserve(text, 1) || text->failed)
		reader_out_of_memory(stacks->reader);
	return stacks_intern(stacks, buf_text(text));
}

static struct frame_run add_frames(struct stacks *stacks, int64_t id)
{
	const struct stored_location *location = reader_location(stacks->reader, id);
	struct frame_run run = {(uint32_t)BUF_COUNT(&stacks->frames, struct named_frame),
				(uint32_t)location->count};

	for (size_t i = 0; i < location->count; i++) {
		struct named_frame frame = {location, &location->frames[i],
					    .left_in_location =
						    (uint16_t)MIN(location->count - i, UINT16_MAX)};

		frame.name = id == OVERFLOW_LOCATION ? stacks_intern(stacks, OVERFLOW_NAME)
						     : name_of(stacks, location, frame.frame);
		frame.lacks_symbol = !frame.frame->function && location->module;
		if (reader_failed(stacks->reader))
			return (struct frame_run){0};
		buf_put(&stacks->frame_names, &frame.name, sizeof frame.name);
		buf_put(&stacks->frames, &frame, sizeof frame);
	}
	if (!stacks->frames.failed && !stacks->frame_names.failed &&
	    id_map_set(&stacks->locations, id, (uint64_t)run.count << 32 | run.first))
		return run;
	reader_out_of_memory(stacks->reader);
	return (struct frame_run){0};
}

static struct frame_run run_of(uint64_t packed)
{
	return (struct frame_run){(uint32_t)packed, (uint32_t)(packed >> 32)};
}

/* The run is empty after a failure. */
static struct frame_run frames_at(struct stacks *stacks, int64_t id)
{
	uint64_t known = id_map_get(&stacks->locations, id);

	return known ? run_of(known) : add_frames(stacks, id);
}

static bool matches_any(struct stacks *stacks, const struct named_frame *frame,
			const char *const *globs, size_t count)
{
	const struct stored_module *module = frame->location->module;
	const char *name = stacks_name(stacks, frame->name)->text, *start, *plain;
	size_t prefix = strlen(MODULE_PREFIX);

	buf_truncate(&stacks->text, 0);
	function_name_put_plain(&stacks->text, name);
	plain = buf_text(&stacks->text);
	start = function_name_start(name);
	for (const char *const *glob = globs; glob < globs + count; glob++) {
		bool of_module =
			strncmp(*glob, MODULE_PREFIX, prefix) == 0 && (*glob)[prefix] != ':';

		/*
		 * Arguments are matched only by a glob with ( or < in it. Otherwise *json* would
		 * match every function that takes a JSON argument.
		 */
		if (of_module
			    ? module && filter_matches(*glob + prefix, module->name)
			    : strcmp(*glob, name) == 0 ||
				      fnmatch(*glob, strpbrk(*glob, "(<") ? start : plain, 0) == 0)
			return true;
	}
	return false;
}

static bool has_trait(struct stacks *stacks, uint32_t index, enum trait trait)
{
	const struct globs *globs =
		trait == TRAIT_SKIPPED ? &stacks->request->skip : &stacks->request->focus;
	struct named_frame *frame = stacks_frame(stacks, index);

	if (!globs->count)
		return false;
	if (!(frame->asked & trait) &&
	    matches_any(stacks, frame, (const char *const *)globs->all, globs->count))
		frame->is |= (uint8_t)trait;
	frame->asked |= (uint8_t)trait;
	return frame->is & trait;
}

static bool is_wrapper(struct stacks *stacks, uint32_t index)
{
	const struct named_frame *frame = stacks_frame(stacks, index);
	struct function_name *name = table_at(&stacks->names, stacks_name_of(stacks, index));

	if (!name->asked)
		name->is_wrapper = matches_any(stacks, frame, wrappers, COUNT_OF(wrappers));
	name->asked = true;
	return name->is_wrapper;
}

static bool is_skipped(struct stacks *stacks, uint32_t index, unsigned how)
{
	return has_trait(stacks, index, TRAIT_SKIPPED) ||
	       (how & STACK_WITHOUT_WRAPPERS && !stacks->request->keep_wrappers &&
		is_wrapper(stacks, index));
}

static void note_module(struct stacks *stacks, const struct stored_module *module)
{
	for (size_t i = 0; i < stacks->module_count; i++)
		if (strcmp(stacks->modules[i]->name, module->name) == 0)
			return;
	if (stacks->module_count < COUNT_OF(stacks->modules))
		stacks->modules[stacks->module_count++] = module;
}

/* Counts each context once, however often it is read. */
static void note_flaws(struct stacks *stacks, int64_t context, const struct named_stack *stack)
{
	const struct named_frame *site = stacks_frame(stacks, stack->frames[0]);
	bool unnamed = site->lacks_symbol;

	if (!stack->recorded || !(stack->cut || unnamed) || id_map_get(&stacks->flawed, context))
		return;
	if (!id_map_set(&stacks->flawed, context, true))
		reader_out_of_memory(stacks->reader);
	stacks->cut_count += stack->cut;
	stacks->unnamed_count += unnamed;
	if (unnamed)
		note_module(stacks, site->location->module);
}

/* Appends these locations' frames to `current`, which has `count`. Returns the new count. */
static size_t add_to_current(struct stacks *stacks, size_t count, const int64_t *locations,
			     size_t depth)
{
	uint64_t known[WIRE_MAX_DEPTH];
	uint32_t *frames = NULL;

	assert(depth <= COUNT_OF(known));
	/* A separate loop lets the CPU overlap the cache misses of these lookups. */
	for (size_t i = 0; i < depth; i++)
		known[i] = id_map_get(&stacks->locations, locations[i]);
	for (size_t i = 0; i < depth; i++) {
		struct frame_run run =
			known[i] ? run_of(known[i]) : frames_at(stacks, locations[i]);

		stacks->current.size = count * sizeof *frames;
		if (!buf_reserve(&stacks->current, run.count * sizeof *frames)) {
			reader_out_of_memory(stacks->reader);
			return count;
		}
		frames = BUF_ITEMS(&stacks->current, uint32_t);
		for (uint32_t j = 0; j < run.count; j++)
			frames[count++] = run.first + j;
	}
	return count;
}

struct named_stack stacks_read(struct stacks *stacks, int64_t context, unsigned how)
{
	size_t skipped = 0, count = 0, step;
	struct stored_context stored;
	struct named_stack stack;

	reader_context(stacks->reader, context, &stored);
	stack = (struct named_stack){.cut = stored.cut, .recorded = stored.depth};
	memcpy(stack.id, stored.id, sizeof stack.id);
	if (!stored.depth) {
		stacks->saw_overflow |= stored.cut;
		stored.locations[stored.depth++] = stored.cut ? OVERFLOW_LOCATION : 0;
	}
	step = how & STACK_SITE_ONLY ? 1 : stored.depth;
	for (size_t i = 0; i < stored.depth && skipped == count; i += step) {
		count = add_to_current(stacks, count, stored.locations + i, step);
		while (skipped < count &&
		       is_skipped(stacks, BUF_ITEMS(&stacks->current, uint32_t)[skipped], how))
			skipped++;
	}
	if (!count)
		return stack;
	/* If every frame is skipped, keep the outermost one. */
	skipped = MIN(skipped, count - 1);
	stack.frames = BUF_ITEMS(&stacks->current, uint32_t) + skipped;
	stack.depth = count - skipped;
	note_flaws(stacks, context, &stack);
	return stack;
}

uint32_t stacks_put_names(struct stacks *stacks, int64_t context, unsigned how, struct buf *names)
{
	struct named_stack stack = stacks_read(stacks, context, how);
	size_t start = names->size;

	if (stack.cut && stack.recorded)
		buf_put(names, &(uint32_t){stacks_intern(stacks, CUT_STACK_ROOT)},
			sizeof(uint32_t));
	for (size_t i = stack.depth; i--;)
		buf_put(names, &(uint32_t){stacks_name_of(stacks, stack.frames[i])},
			sizeof(uint32_t));
	return (uint32_t)((names->size - start) / sizeof(uint32_t));
}

size_t stacks_site(struct stacks *stacks, const struct named_stack *stack)
{
	size_t site = 0;

	while (site + 1 < stack->depth &&
	       is_skipped(stacks, stack->frames[site], STACK_WITHOUT_WRAPPERS))
		site++;
	return site;
}

bool stacks_in_focus(struct stacks *stacks, int64_t context)
{
	struct stored_context stored;

	reader_context(stacks->reader, context, &stored);
	for (size_t i = 0; i < stored.depth; i++) {
		struct frame_run run = frames_at(stacks, stored.locations[i]);

		for (uint32_t index = run.first; index < run.first + run.count; index++)
			if (has_trait(stacks, index, TRAIT_FOCUSED))
				return true;
	}
	return false;
}
