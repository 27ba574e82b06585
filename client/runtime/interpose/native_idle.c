/* With --idle, an allocator's native functions get the stand-in of any block that is in a slot. */
#include <string.h>

#include "client/runtime/core/settings.h"
#include "client/runtime/idle/idle.h"
#include "client/runtime/interpose/native.h"

/* The bits of jemalloc's flags that hold the logarithm of an alignment. */
#define MALLOCX_LG_ALIGN_MASK 63
#define LONGEST_MIB 8

static bool ends_with(const char *text, const char *end)
{
	size_t size = strlen(text), end_size = strlen(end);

	return size >= end_size && strcmp(text + size - end_size, end) == 0;
}

/* A slot keeps alignments of up to a page. A mimalloc heap may free its blocks all at once. */
enum idle_content native_content(const struct native_call *call)
{
	const struct native_form *form = &native_forms[call->index];
	int alignment_at = native_position(form->arguments, 'a');
	size_t alignment = alignment_at < 0 ? 0 : call->arguments[alignment_at];

	if (!settings.hello.schema.tracks_idle ||
	    native_targets[call->index].usable_size != bare_allocator.malloc_usable_size)
		return IDLE_MUST_STAY;
	if (ends_with(form->name, "allocx"))
		alignment = (size_t)1
			    << (call->arguments[strlen(form->arguments)] & MALLOCX_LG_ALIGN_MASK);
	return alignment > PAGE_BYTES || strchr(form->arguments, 'h') ||
			       strstr(form->name, "_at") || form->kind == NATIVE_EXPAND ||
			       form->kind == NATIVE_EXPAND_UP_TO
		       ? IDLE_MUST_STAY
		       : IDLE_FILLED;
}

/* A slot has no more room than its stand-in had, so that must not grow either. */
static uintptr_t expand(enum native_index index, uintptr_t *arguments, const struct idle_slot *slot)
{
	size_t room = bare_allocator.malloc_usable_size(slot->stand_in);

	if (native_forms[index].kind == NATIVE_EXPAND)
		return arguments[1] <= room && native_pass_on(index, arguments)
			       ? (uintptr_t)slot->block
			       : 0;
	if (arguments[1] > room)
		return room;
	arguments[2] = MIN(arguments[2], room - arguments[1]);
	return native_pass_on(index, arguments);
}

static uintptr_t resize(enum native_index index, uintptr_t *arguments, struct idle_slot *slot)
{
	enum native_kind kind = native_forms[index].kind;
	size_t size = native_size(native_forms[index].arguments, arguments);
	uintptr_t result;

	/* mi_rezalloc keeps all of the old block's room. */
	idle_write_back(slot, SIZE_MAX);
	result = native_pass_on_once(index, kind, arguments);
	if (result || kind == NATIVE_RESIZE_OR_FREE || (kind == NATIVE_RESIZE && !size))
		slots_release(slot);
	return result;
}

static uintptr_t resize_indirectly(const struct native_call *call)
{
	void **place = (void **)call->arguments[0];
	struct idle_slot *slot = place ? slots_find(*place) : NULL;
	uintptr_t result;

	if (slot) {
		idle_write_back(slot, SIZE_MAX);
		*place = slot->stand_in;
	}
	result = native_pass_on_once(call->index, NATIVE_RESIZE_INDIRECT, call->arguments);
	if (slot && (int)result)
		*place = slot->block;
	else if (slot)
		slots_release(slot);
	return result;
}

uintptr_t native_call_on(const struct native_call *call)
{
	const struct native_form *form = &native_forms[call->index];
	int block_at = native_position(form->arguments, 'p');
	struct idle_slot *slot =
		block_at < 0 ? NULL : slots_find((void *)call->arguments[block_at]);
	uintptr_t arguments[NATIVE_MAX_ARGUMENTS];

	if (form->kind == NATIVE_RESIZE_INDIRECT)
		return resize_indirectly(call);
	if (!slot)
		return native_pass_on_once(call->index, form->kind, call->arguments);
	memcpy(arguments, call->arguments, sizeof arguments);
	arguments[block_at] = (uintptr_t)slot->stand_in;
	if (form->kind == NATIVE_EXPAND || form->kind == NATIVE_EXPAND_UP_TO)
		return expand(call->index, arguments, slot);
	if (form->kind < NATIVE_EXPAND)
		return resize(call->index, arguments, slot);
	if (form->kind != NATIVE_MEASURE)
		slots_release(slot);
	return native_pass_on(call->index, arguments);
}

/* An arena with hooks of the program's own may have memory that is shared, or a device's. */
static bool sets_hooks(const struct native_call *call, bool by_name)
{
	static const char names[][32] = {"arenas.create", "experimental.arenas_create_ext",
					 "arena.0.extent_hooks"};
	const char *name = (const char *)call->arguments[0];
	const size_t *mib = (const size_t *)call->arguments[0];
	name_to_mib *translate = by_name ? NULL : native_helper(call);

	if (by_name)
		return strstr(name, "create") || strstr(name, "extent_hooks");
	for (size_t i = 0; translate && i < COUNT_OF(names); i++) {
		size_t known[LONGEST_MIB], length = COUNT_OF(known);

		if (translate(names[i], known, &length) == 0 && length == call->arguments[1] &&
		    mib[0] == known[0] && mib[length - 1] == known[length - 1])
			return true;
	}
	return false;
}

/* Commands such as arenas.lookup take blocks as their new value. */
uintptr_t native_control_on(const struct native_call *call)
{
	bool by_name = native_forms[call->index].kind == NATIVE_CONTROL_BY_NAME;
	size_t value_at = by_name ? 3 : 4, size = call->arguments[value_at + 1];
	const char *value = (const char *)call->arguments[value_at];
	struct native_call changed = *call;
	bool has_slots = false;

	if (!slot_region.size || !value || !size || size % sizeof(void *))
		return native_pass_on(call->index, call->arguments);
	if (sets_hooks(call, by_name))
		idle_turn_off(GAP_IDLE_ALLOCATOR);
	for (void *const *block = (void *const *)value; (const char *)block < value + size; block++)
		has_slots |= slots_may_hold(*block);
	if (has_slots) {
		void **blocks = UNTRACKED(next_allocator.malloc(size));
		uintptr_t result;

		if (!blocks)
			return EAGAIN;
		for (size_t i = 0; i < size / sizeof *blocks; i++)
			blocks[i] = idle_stand_in(((void *const *)value)[i]);
		changed.arguments[value_at] = (uintptr_t)blocks;
		result = native_pass_on(call->index, changed.arguments);
		next_allocator.free(blocks);
		return result;
	}
	return native_pass_on(call->index, call->arguments);
}
