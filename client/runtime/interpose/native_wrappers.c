/*
 * One wrapper for each line of native_list.h, which the compiler reduces to the few tests it needs.
 */
#include "client/runtime/core/settings.h"
#include "client/runtime/interpose/native.h"

#define X(name, kind, arguments, helper) {#name, helper, arguments, NATIVE_##kind},
const struct native_form native_forms[] = {COMMON_FUNCTIONS(X) COMMON_FUNCTIONS(X)
						   OWN_FUNCTIONS(X)};
#undef X

/* C lets a text fill its array, and then silently leaves out the terminator. */
#define X(text, kind, letters, other)                                             \
	_Static_assert(sizeof #text <= sizeof native_forms->name &&               \
			       sizeof(other) <= sizeof native_forms->helper &&    \
			       sizeof(letters) <= sizeof native_forms->arguments, \
		       #text);
COMMON_FUNCTIONS(X)
OWN_FUNCTIONS(X)
#undef X

struct native_target native_targets[NATIVE_COUNT];

static ALWAYS_INLINE bool may_be_tracked(const char *letters, const uintptr_t *arguments)
{
	int block_at = native_position(letters, 'p');

	return block_at >= 0 && (blocks_may_hold((const void *)arguments[block_at]) ||
				 slots_may_hold((const void *)arguments[block_at]));
}

static ALWAYS_INLINE uintptr_t wrap(enum native_index index, enum native_kind kind,
				    const char *letters, uintptr_t a, uintptr_t b, uintptr_t c,
				    uintptr_t d, uintptr_t e, uintptr_t f)
{
	const uintptr_t arguments[] = {a, b, c, d, e, f};
	bool is_due = false, passes = false;

	if (kind <= NATIVE_EXPAND) {
		is_due = track_is_due(native_size(letters, arguments));
		passes = !is_due && kind != NATIVE_RESIZE_INDIRECT &&
			 !may_be_tracked(letters, arguments);
	} else if (kind >= NATIVE_FREE && kind <= NATIVE_FREE_IF_OWN) {
		passes = !may_be_tracked(letters, arguments) && !settings.keeps_stats &&
			 !(kind == NATIVE_FREE_SIZED && settings.counts_accesses);
	} else if (kind == NATIVE_MEASURE) {
		passes = !may_be_tracked(letters, arguments);
	}
	if (UNLIKELY(!passes))
		return native_track(&(struct native_call){{a, b, c, d, e, f}, index, is_due});
	return native_pass_on_once(index, kind, arguments);
}

#define WRAPPER(index, kind, arguments)                                                   \
	static uintptr_t wrap_##index(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, \
				      uintptr_t e, uintptr_t f)                           \
	{                                                                                 \
		return wrap(index, kind, arguments, a, b, c, d, e, f);                    \
	}
#define FIRST(name, kind, arguments, helper) WRAPPER(NATIVE_FIRST_##name, NATIVE_##kind, arguments)
#define SECOND(name, kind, arguments, helper) \
	WRAPPER(NATIVE_SECOND_##name, NATIVE_##kind, arguments)
COMMON_FUNCTIONS(FIRST)
COMMON_FUNCTIONS(SECOND)
OWN_FUNCTIONS(FIRST)
#undef FIRST
#undef SECOND

#define CASE(index) \
	case index: \
		return wrap_##index;
#define FIRST(name, ...) CASE(NATIVE_FIRST_##name)
#define SECOND(name, ...) CASE(NATIVE_SECOND_##name)

native_function *native_wrapper(enum native_index index)
{
	switch (index) {
		COMMON_FUNCTIONS(FIRST)
		COMMON_FUNCTIONS(SECOND)
		OWN_FUNCTIONS(FIRST)
	default:
		return NULL;
	}
}
