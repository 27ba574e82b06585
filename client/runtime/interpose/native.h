/* Wrappers of the allocators' native functions, such as mallocx. redirect.c puts them in place. */
#pragma once

#include "client/runtime/interpose/native_list.h"
#include "client/runtime/interpose/track.h"

#define NATIVE_MAX_ARGUMENTS 6

/* An _INDIRECT function stores the block through its first argument, and returns 0 on success. */
enum native_kind {
	NATIVE_ALLOCATE,
	NATIVE_ALLOCATE_INDIRECT,
	NATIVE_ALLOCATE_OR_THROW,
	NATIVE_RESIZE,
	NATIVE_RESIZE_INDIRECT,
	NATIVE_RESIZE_OR_FREE,
	NATIVE_RESIZE_OR_THROW,
	NATIVE_EXPAND,	     /* in place; returns the block or NULL */
	NATIVE_EXPAND_UP_TO, /* in place, by up to the third argument more; returns the new size */
	NATIVE_COPY_STRING,
	NATIVE_COPY_STRING_INDIRECT,
	NATIVE_COPY_WIDE_STRING,
	NATIVE_FREE,
	NATIVE_FREE_SIZED,
	NATIVE_FREE_IF_OWN,
	NATIVE_MEASURE,
	NATIVE_DESTROY_HEAP,
	NATIVE_CONTROL_BY_NAME,
	NATIVE_CONTROL_BY_MIB,
	NATIVE_UNSEEN, /* frees blocks that cannot be found */
};

/* The common functions have two wrappers each: for libc, and for one more allocator. */
enum native_index {
#define FIRST(name, ...) NATIVE_FIRST_##name,
#define SECOND(name, ...) NATIVE_SECOND_##name,
	COMMON_FUNCTIONS(FIRST)
	COMMON_FUNCTIONS(SECOND) OWN_FUNCTIONS(FIRST)
#undef FIRST
#undef SECOND
		NATIVE_COUNT,
	NATIVE_COMMON_COUNT = NATIVE_SECOND_malloc,
	NATIVE_MEASURING = NATIVE_FIRST_malloc_usable_size, /* from here to the end */
};

/* A line of native_list.h. It has no pointers, which every program would have to relocate. */
struct native_form {
	char name[50], helper[23], arguments[6];
	uint8_t kind;
};

/* All of them take and return integers and pointers only, so one type serves to call any. */
typedef uintptr_t native_function(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t);

/* What a wrapper stands in for. */
struct native_target {
	native_function *original; /* NULL while the wrapper is unused */
	usable_size_function *usable_size;
	native_function *unsized; /* the helper of a sized free, which tracks the block itself */
};

extern const struct native_form native_forms[NATIVE_COUNT] HIDDEN;
extern struct native_target native_targets[NATIVE_COUNT] HIDDEN;

native_function *native_wrapper(enum native_index index);

/* A call that its wrapper could not simply pass on. */
struct native_call {
	uintptr_t arguments[NATIVE_MAX_ARGUMENTS];
	enum native_index index;
	bool is_due;
};

/* Makes the call, and tracks what it allocates and frees. */
uintptr_t native_track(struct native_call *call);

/* The call's helper function, as a lookup would now find it, or NULL. */
void *native_helper(const struct native_call *call);

/* jemalloc's mallctlnametomib. */
typedef int name_to_mib(const char *name, size_t *mib, size_t *length);

/* native_idle.c. Whether the call's new block may move to a slot; and two ways to make a call. */
enum idle_content native_content(const struct native_call *call);
uintptr_t native_call_on(const struct native_call *call);
uintptr_t native_control_on(const struct native_call *call);

/* native_bulk.c: the calls that may free many blocks at once. */
void native_forget_heap(const struct native_call *call);
uintptr_t native_control(const struct native_call *call);

/* Whether any block has been tracked that is not from the allocator behind malloc. */
extern _Atomic bool native_has_other_blocks HIDDEN;

static ALWAYS_INLINE uintptr_t native_pass_on(enum native_index index, const uintptr_t *arguments)
{
	return native_targets[index].original(arguments[0], arguments[1], arguments[2],
					      arguments[3], arguments[4], arguments[5]);
}

/* An unknown allocator may build one common function from another, which must not count again. */
static ALWAYS_INLINE uintptr_t native_pass_on_once(enum native_index index, enum native_kind kind,
						   const uintptr_t *arguments)
{
	if (index < 2 * NATIVE_COMMON_COUNT && kind < NATIVE_FREE &&
	    kind != NATIVE_ALLOCATE_OR_THROW)
		return UNTRACKED(native_pass_on(index, arguments));
	return native_pass_on(index, arguments);
}

/* The position of the argument with this letter, or -1. */
static ALWAYS_INLINE int native_position(const char *letters, char letter)
{
#pragma GCC unroll 5
	for (int i = 0; i < 5; i++) {
		if (!letters[i])
			break;
		if (letters[i] == letter)
			return i;
	}
	return -1;
}

/* The bytes that a call asks for. SIZE_MAX if they overflow, and so the call will fail. */
static ALWAYS_INLINE size_t native_size(const char *letters, const uintptr_t *arguments)
{
	int count_at = native_position(letters, 'n');
	size_t size = arguments[MAX(native_position(letters, 's'), 0)];

	return count_at >= 0 && __builtin_mul_overflow(size, arguments[count_at], &size) ? SIZE_MAX
											 : size;
}
