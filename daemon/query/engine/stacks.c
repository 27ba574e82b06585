#include "daemon/query/engine/stacks.h"

#include <assert.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "proto/base/function_name.h"
#include "proto/base/text.h"

/* Stands above a stack whose outer frames are not known, in a flame graph. */
#define CUT_STACK_ROOT "[cut short]"
/* A made-up location for the overflow context, which has no frames. */
#define OVERFLOW_LOCATION (-1)
/* How many frames without symbols an allocation wrapper is believed to have beneath it. */
#define WRAPPER_HELPERS 2

enum trait {
	TRAIT_SKIPPED = 1,
	TRAIT_FOCUSED = 2,
	TRAIT_WRAPPER = 4,
};

/* The range of `frames` that belongs to one location. */
struct frame_run {
	uint32_t first, count;
};

void stacks_init(struct stacks *stacks, struct reader *reader, const struct request *request,
		 const char *wrappers)
{
	*stacks = (struct stacks){reader, request, .names = TABLE_OF(struct function_name)};
	flaws_init(&stacks->flaws);
	if (!wrappers_init(&stacks->wrappers, wrappers))
		reader_out_of_memory(reader);
}

void stacks_free(struct stacks *stacks)
{
	TABLE_FOREACH (struct function_name, name, &stacks->names) {
		free(name->text);
		free(name->label);
	}
	id_map_free(&stacks->locations);
	table_free(&stacks->names);
	wrappers_free(&stacks->wrappers);
	flaws_free(&stacks->flaws);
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

const char *stacks_label(struct stacks *stacks, uint32_t index)
{
	struct function_name *name =
		reader_failed(stacks->reader) ? NULL : table_at(&stacks->names, index);
	struct buf label = {0};

	if (name && !name->label) {
		buf_truncate(&stacks->text, 0);
		function_name_put_brief(&stacks->text, name->text);
		text_put_printable(&label,
				   stacks->text.size ? buf_text(&stacks->text) : name->text);
		name->label = reader_allocated(stacks->reader, strdup(buf_text(&label)));
		buf_free(&label);
	}
	return name && name->label ? name->label : "";
}

bool stacks_name_has(struct stacks *stacks, uint32_t name, const char *text)
{
	return strcasestr(stacks_label(stacks, name), text) ||
	       (!reader_failed(stacks->reader) &&
		strcasecmp(stacks_name(stacks, name)->text, text) == 0);
}

static uint32_t name_of(struct stacks *stacks, const struct stored_location *location,
			const struct frame *frame)
{
	struct buf *text = &stacks->text;

	buf_truncate(text, 0);
	if (frame->function)
		buf_put(text, frame->function, function_name_size(frame->function));
	else if (location->module)
		buf_printf(text, "%s+0x%" PRIx64, location->module->name,
			   location->function_start ? location->function_start : location->address);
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

static struct frame_names names_of(const struct stacks *stacks, const struct named_frame *frame)
{
	const struct stored_module *module = frame->location->module;

	return (struct frame_names){stacks_name(stacks, frame->name)->text,
				    module ? module->name : NULL, frame->frame->file};
}

/* A function without a name goes by its start, and also by the address that a stack shows. */
static bool matches(struct stacks *stacks, const struct globs *globs,
		    const struct named_frame *frame)
{
	const char *const *all = (const char *const *)globs->all;
	struct frame_names names = names_of(stacks, frame);
	char by_address[PATH_MAX];

	if (frame_globs_match(all, globs->count, &names, &stacks->text))
		return true;
	if (!frame->lacks_symbol || !frame->location->function_start)
		return false;
	snprintf(by_address, sizeof by_address, "%s+0x%" PRIx64, names.module,
		 frame->location->address);
	names.function = by_address;
	return frame_globs_match(all, globs->count, &names, &stacks->text);
}

static bool has_trait(struct stacks *stacks, uint32_t index, enum trait trait)
{
	const struct globs *globs =
		trait == TRAIT_SKIPPED ? &stacks->request->skip : &stacks->request->focus;
	const struct globs *texts = &stacks->request->skip_containing;
	size_t text_count = trait == TRAIT_SKIPPED ? texts->count : 0;
	struct named_frame *frame = stacks_frame(stacks, index);

	if ((!globs->count && !text_count) || frame->asked & trait)
		return frame->is & trait;
	if (globs->count && matches(stacks, globs, frame))
		frame->is |= (uint8_t)trait;
	for (size_t i = 0; i < text_count; i++)
		if (stacks_name_has(stacks, frame->name, texts->all[i]))
			frame->is |= (uint8_t)trait;
	frame->asked |= (uint8_t)trait;
	return frame->is & trait;
}

static uint64_t hash_text(const char *text, uint64_t seed)
{
	return hash64(text ? text : "", text ? strlen(text) : 0, seed);
}

/* There are many globs, so the frames of one function in one file share a verdict. */
static enum wrapper wrapper_of(struct stacks *stacks, uint32_t index)
{
	struct named_frame *frame = stacks_frame(stacks, index);

	if (!(frame->asked & TRAIT_WRAPPER)) {
		struct function_name *name = table_at(&stacks->names, frame->name);
		struct frame_names names = names_of(stacks, frame);
		uint64_t place = hash_text(names.file, hash_text(names.module, 0));

		if (name->judged_place != place)
			name->wrapper = wrappers_judge(&stacks->wrappers, &names,
						       frame->frame->linkage_name);
		name->judged_place = place;
		frame->wrapper = (uint8_t)name->wrapper;
		frame->asked |= TRAIT_WRAPPER;
	}
	return frame->wrapper;
}

/* A stripped module names only what it exports, which leaves out its wrappers' own helpers. */
static bool is_wrappers_helper(struct stacks *stacks, const uint32_t *frames, size_t count)
{
	const struct stored_module *module = stacks_frame(stacks, frames[0])->location->module;

	for (size_t i = 1; i < MIN(count, WRAPPER_HELPERS + 1); i++) {
		if (!stacks_frame(stacks, frames[i - 1])->lacks_symbol ||
		    stacks_frame(stacks, frames[i])->location->module != module)
			return false;
		if (wrapper_of(stacks, frames[i]) == WRAPPER_ALLOCATOR)
			return true;
	}
	return false;
}

/* Whether the first of these frames is skipped. */
static bool is_skipped(struct stacks *stacks, const uint32_t *frames, size_t count, unsigned how)
{
	return has_trait(stacks, frames[0], TRAIT_SKIPPED) ||
	       (how & STACK_WITHOUT_WRAPPERS && !stacks->request->keep_wrappers &&
		(wrapper_of(stacks, frames[0]) || is_wrappers_helper(stacks, frames, count)));
}

/* The index of the first frame that is not skipped, from `first` on; or `count`. */
static size_t first_kept(struct stacks *stacks, const uint32_t *frames, size_t first, size_t count,
			 unsigned how)
{
	while (first < count && is_skipped(stacks, frames + first, count - first, how))
		first++;
	return first;
}

/* Whether more frames are needed to tell where the stack in `current` starts. */
static bool is_undecided(const struct stacks *stacks, size_t skipped, size_t count)
{
	return skipped == count ||
	       (count - skipped <= WRAPPER_HELPERS &&
		stacks_frame(stacks, BUF_ITEMS(&stacks->current, uint32_t)[skipped])->lacks_symbol);
}

static void note_flaws(struct stacks *stacks, int64_t context, const struct named_stack *stack)
{
	const struct named_frame *site =
		stacks_frame(stacks, stack->frames[stacks_site(stacks, stack)]);

	if (stack->recorded && !stacks->is_selecting &&
	    !flaws_note(&stacks->flaws, context, stack->cut,
			site->lacks_symbol ? site->location->module : NULL))
		reader_out_of_memory(stacks->reader);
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
		stacks->flaws.saw_overflow |= stored.cut && !stacks->is_selecting;
		stored.locations[stored.depth++] = stored.cut ? OVERFLOW_LOCATION : 0;
	}
	step = how & STACK_SITE_ONLY ? 1 : stored.depth;
	for (size_t i = 0; i < stored.depth && is_undecided(stacks, skipped, count); i += step) {
		count = add_to_current(stacks, count, stored.locations + i, step);
		skipped = first_kept(stacks, BUF_ITEMS(&stacks->current, uint32_t), skipped, count,
				     how);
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
	size_t site = first_kept(stacks, stack->frames, 0, stack->depth, STACK_WITHOUT_WRAPPERS);

	return site && site == stack->depth ? site - 1 : site;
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
