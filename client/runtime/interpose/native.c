/* Tracks the calls to an allocator's native functions that their wrappers cannot just pass on. */
#include "client/runtime/interpose/native.h"

#include <string.h>

#include "client/runtime/core/dynamic.h"
#include "client/runtime/core/settings.h"
#include "client/runtime/counting/shadow.h"
#include "client/runtime/counting/spaced.h"

#define LAST_CODE_POINT 0x10ffff

_Atomic bool native_has_other_blocks;

void *native_helper(const struct native_call *call)
{
	struct dynamic dynamic = dynamic_of(module_of(native_targets[call->index].original));

	return dynamic_function(&dynamic, native_forms[call->index].helper);
}

static uintptr_t argument(const struct native_call *call, char letter)
{
	int position = native_position(native_forms[call->index].arguments, letter);

	return position < 0 ? 0 : call->arguments[position];
}

static void *returned_block(const struct native_call *call, bool indirect, uintptr_t result)
{
	if (!indirect)
		return (void *)result;
	return (int)result ? NULL : *(void **)call->arguments[0];
}

static struct allocation begin(const struct native_call *call, size_t size, const void *frame)
{
	struct allocation allocation = {.size = size};

	if (call->is_due)
		allocation = track_begin(size, frame);
	allocation.usable_size = native_targets[call->index].usable_size;
	if (allocation.weight && allocation.usable_size != bare_allocator.malloc_usable_size)
		native_has_other_blocks = true;
	if (allocation.weight)
		allocation.content = native_content(call);
	return allocation;
}

/* jemalloc, tcmalloc and mimalloc all align a block to a line if its size is a multiple of one. */
static void ask_for_whole_lines(struct native_call *call, size_t size)
{
	const char *letters = native_forms[call->index].arguments;
	int count_at = native_position(letters, 'n');
	size_t alignment = argument(call, 'a');

	call->arguments[native_position(letters, 's')] = spaced_size(size);
	if (count_at >= 0)
		call->arguments[count_at] = 1;
	/* An alignment that is not valid must still make the call fail. */
	if (alignment >= sizeof(void *) && powerof2(alignment))
		call->arguments[native_position(letters, 'a')] = MAX(alignment, LINE_BYTES);
}

/* Serves the kinds up to NATIVE_EXPAND. A plain allocation is a resize of no block. */
static uintptr_t allocate(struct native_call *call, enum native_kind kind, const void *frame)
{
	size_t size = native_size(native_forms[call->index].arguments, call->arguments);
	bool indirect = kind == NATIVE_ALLOCATE_INDIRECT || kind == NATIVE_RESIZE_INDIRECT;
	bool throws = kind == NATIVE_ALLOCATE_OR_THROW || kind == NATIVE_RESIZE_OR_THROW;
	struct allocation allocation = begin(call, size, frame);
	void *old = (void *)argument(call, 'p'), *block;
	struct set_aside aside;
	uintptr_t result;

	if (old && indirect)
		old = *(void **)old;
	if (allocation.weight && settings.counts_accesses && kind != NATIVE_EXPAND)
		ask_for_whole_lines(call, size);
	/* An exception skips the rest of this function, so nothing may be left to undo. */
	if (throws)
		track_forget(old);
	aside = track_set_aside(throws ? NULL : old);
	result = native_call_on(call);
	block = returned_block(call, indirect, result);
	track_settle(&aside,
		     block || kind == NATIVE_RESIZE_OR_FREE || (kind == NATIVE_RESIZE && !size));
	block = track_finish(&allocation, block);
	if (old && block)
		track_count_resize(size);
	if (indirect && block)
		*(void **)call->arguments[0] = block;
	return indirect ? result : (uintptr_t)block;
}

/* The size is known only once the call has returned, so only then is the thread charged. */
static uintptr_t expand_up_to(struct native_call *call, const void *frame)
{
	size_t least = call->arguments[1], extra = call->arguments[2];
	size_t room = native_call_on(call), size = least + MIN(extra, room - least);
	void *block = (void *)call->arguments[0];
	struct allocation allocation;

	if (room < least)
		return room;
	call->is_due = track_is_due(size);
	allocation = begin(call, size, frame);
	track_forget(block);
	track_finish(&allocation, block);
	track_count_resize(size);
	return room;
}

/* mi_wcsdup copies 16-bit characters in mimalloc 2.0, and wchar_t in later releases. */
static size_t wide_string_size(const struct native_call *call, void *text)
{
	size_t room = native_targets[call->index].usable_size(text), size = 0;
	/* Two 16-bit characters read as one number beyond Unicode. */
	size_t width = *(const uint32_t *)text > LAST_CODE_POINT ? 2 : 4;

	while (size + width < room && memcmp((char *)text + size, &(uint32_t){0}, width) != 0)
		size += width;
	return size + width;
}

static void *move_to_whole_lines(const struct native_call *call, void *block, size_t size)
{
	void *(*resize)(uintptr_t, uintptr_t, uintptr_t) = native_helper(call);
	uintptr_t heap = argument(call, 'h');
	void *moved = NULL;

	if (resize)
		moved = UNTRACKED(heap ? resize(heap, (uintptr_t)block, spaced_size(size))
				       : resize((uintptr_t)block, spaced_size(size), 0));
	return moved ? moved : block;
}

static uintptr_t copy_string(struct native_call *call, enum native_kind kind, const void *frame)
{
	/* mi_realpath frees a block of libc's realpath, perhaps directly. That must not be in a
	 * slot. */
	uintptr_t result =
		slot_region.size ? UNTRACKED(native_call_on(call)) : native_call_on(call);
	bool indirect = kind == NATIVE_COPY_STRING_INDIRECT;
	void *copy = returned_block(call, indirect, result);
	struct allocation allocation;
	size_t size;

	if (!copy || argument(call, 'b'))
		return result;
	size = kind == NATIVE_COPY_WIDE_STRING ? wide_string_size(call, copy) : strlen(copy) + 1;
	call->is_due = track_is_due(size);
	allocation = begin(call, size, frame);
	if (allocation.weight && settings.counts_accesses)
		copy = move_to_whole_lines(call, copy, size);
	copy = track_finish(&allocation, copy);
	if (indirect)
		*(void **)call->arguments[0] = copy;
	return indirect ? result : (uintptr_t)copy;
}

/*
 * With access counts, a block may be larger than the program thinks, and a sized free would file it
 * in the wrong size class. That holds for untracked blocks too: a forked child's were its parent's.
 */
static uintptr_t free_sized(const struct native_call *call)
{
	native_function *unsized = native_targets[call->index].unsized;

	if (settings.counts_accesses && unsized)
		return unsized(call->arguments[0], call->arguments[2], 0, 0, 0, 0);
	track_forget((void *)call->arguments[0]);
	return native_call_on(call);
}

static bool is_own_block(const struct native_call *call)
{
	bool (*is_own)(uintptr_t block) = native_helper(call);

	return !is_own || is_own(call->arguments[0]);
}

static uintptr_t dispatch(struct native_call *call, const void *frame)
{
	enum native_kind kind = native_forms[call->index].kind;

	switch (kind) {
	case NATIVE_EXPAND_UP_TO:
		return expand_up_to(call, frame);
	case NATIVE_COPY_STRING:
	case NATIVE_COPY_STRING_INDIRECT:
	case NATIVE_COPY_WIDE_STRING:
		return copy_string(call, kind, frame);
	case NATIVE_FREE_SIZED:
		return free_sized(call);
	case NATIVE_CONTROL_BY_NAME:
	case NATIVE_CONTROL_BY_MIB:
		return native_control(call);
	case NATIVE_FREE:
	case NATIVE_FREE_IF_OWN:
		if (kind == NATIVE_FREE || is_own_block(call))
			track_forget((void *)call->arguments[0]);
		return native_call_on(call);
	case NATIVE_MEASURE:
		return native_call_on(call);
	case NATIVE_DESTROY_HEAP:
		native_forget_heap(call);
		return native_pass_on(call->index, call->arguments);
	case NATIVE_UNSEEN:
		runtime_note_gap(GAP_ALLOCATOR);
		return native_pass_on(call->index, call->arguments);
	default:
		return allocate(call, kind, frame);
	}
}

NOINLINE uintptr_t native_track(struct native_call *call)
{
	return FROM_THIS_FRAME(dispatch, call);
}
