/*
 * C++'s operators. A replacement gets its memory from malloc, which sees it, so where the program
 * has one, calls are only passed on. Otherwise the request goes to malloc at once, since the
 * operators of jemalloc and tcmalloc bypass it and libstdc++'s change sizes, and to the operator
 * only to fail in the way that C++ requires.
 */
#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>

#include "client/runtime/interpose/track.h"

/* X(mangled name, parameters, arguments, how to allocate) */
#define NEW_OPERATORS(X)                                                                          \
	X(_Znwm, (size_t size), (size), tracked_malloc(size))                                     \
	X(_Znam, (size_t size), (size), tracked_malloc(size))                                     \
	X(_ZnwmRKSt9nothrow_t, (size_t size, void *tag), (size, tag), tracked_malloc(size))       \
	X(_ZnamRKSt9nothrow_t, (size_t size, void *tag), (size, tag), tracked_malloc(size))       \
	X(_ZnwmSt11align_val_t, (size_t size, size_t align), (size, align), aligned(size, align)) \
	X(_ZnamSt11align_val_t, (size_t size, size_t align), (size, align), aligned(size, align)) \
	X(_ZnwmSt11align_val_tRKSt9nothrow_t, (size_t size, size_t align, void *tag),             \
	  (size, align, tag), aligned(size, align))                                               \
	X(_ZnamSt11align_val_tRKSt9nothrow_t, (size_t size, size_t align, void *tag),             \
	  (size, align, tag), aligned(size, align))

#define DELETE_OPERATORS(X)                                                            \
	X(_ZdlPv, (void *block), (block), )                                            \
	X(_ZdaPv, (void *block), (block), )                                            \
	X(_ZdlPvm, (void *block, size_t size), (block, size), )                        \
	X(_ZdaPvm, (void *block, size_t size), (block, size), )                        \
	X(_ZdlPvRKSt9nothrow_t, (void *block, void *tag), (block, tag), )              \
	X(_ZdaPvRKSt9nothrow_t, (void *block, void *tag), (block, tag), )              \
	X(_ZdlPvSt11align_val_t, (void *block, size_t align), (block, align), )        \
	X(_ZdaPvSt11align_val_t, (void *block, size_t align), (block, align), )        \
	X(_ZdlPvmSt11align_val_t, (void *block, size_t size, size_t align),            \
	  (block, size, align), )                                                      \
	X(_ZdaPvmSt11align_val_t, (void *block, size_t size, size_t align),            \
	  (block, size, align), )                                                      \
	X(_ZdlPvSt11align_val_tRKSt9nothrow_t, (void *block, size_t align, void *tag), \
	  (block, align, tag), )                                                       \
	X(_ZdaPvSt11align_val_tRKSt9nothrow_t, (void *block, size_t align, void *tag), \
	  (block, align, tag), )

#define GET_NEW_HANDLER "_ZSt15get_new_handlerv"

enum operator_index {
#define X(name, ...) OPERATOR##name,
	NEW_OPERATORS(X)
	DELETE_OPERATORS(X)
#undef X
		OPERATOR_COUNT,
	NEW_OPERATOR_COUNT = OPERATOR_ZdlPv,
};

static const char *const operator_names[] = {
#define X(name, ...) #name,
	NEW_OPERATORS(X) DELETE_OPERATORS(X)
#undef X
};

static void *next_operators[OPERATOR_COUNT];
static bool uses_malloc[OPERATOR_COUNT];
static _Atomic bool resolved;

/* Looks without leaving a trace: a failed dlsym allocates a message for dlerror. */
static void *look_up(void *scope, const char *name)
{
	void *function = UNTRACKED(dlsym(scope, name));

	if (!function) {
		UNTRACKED(dlerror());
		UNTRACKED(dlerror());
	}
	return function;
}

COLD void allocator_resolve_cxx(void)
{
	const struct link_map *standard_library;
	bool replaced = false, has_next;

	if (resolved)
		return;
	allocator_resolve();
	has_next = look_up(RTLD_NEXT, operator_names[OPERATOR_Znwm]);
	standard_library = has_next ? module_of(look_up(RTLD_NEXT, GET_NEW_HANDLER)) : NULL;
	for (size_t i = 0; i < OPERATOR_COUNT; i++) {
		const struct link_map *next;

		next_operators[i] = has_next ? look_up(RTLD_NEXT, operator_names[i]) : NULL;
		next = module_of(next_operators[i]);
		replaced |= module_of(look_up(RTLD_DEFAULT, operator_names[i])) !=
			    module_of(operator_names);
		replaced |= next && next != standard_library &&
			    next != module_of(next_allocator.malloc);
	}
	/* A C program has no next one, though a plug-in may bring libstdc++ later. */
	replaced |= !allocator_is_interposed();
	for (size_t i = 0; i < OPERATOR_COUNT; i++)
		uses_malloc[i] = !replaced ||
				 module_of(next_operators[i]) == module_of(next_allocator.malloc);
	resolved = true;
}

bool allocator_is_operator_new(const void *function)
{
	for (size_t i = 0; i < NEW_OPERATOR_COUNT; i++)
		if (next_operators[i] == function)
			return true;
	return false;
}

/* The operator that the calling module would have been bound to, had it not found ours. */
static COLD void *find_next(enum operator_index index, const void *caller)
{
	struct link_map *module = module_of(caller);
	const char *const libraries[] = {module ? module->l_name : "", "libstdc++.so.6",
					 "libc++.so.1"};
	void *next = look_up(RTLD_NEXT, operator_names[index]);

	for (size_t i = 0; !next && i < COUNT_OF(libraries); i++) {
		void *library = libraries[i][0]
					? UNTRACKED(dlopen(libraries[i], RTLD_LAZY | RTLD_NOLOAD))
					: NULL;

		if (!library)
			continue;
		next = look_up(library, operator_names[index]);
		dlclose(library);
		if (next && module_of(next) == module_of(operator_names))
			next = NULL;
	}
	if (next)
		return next;
	runtime_warn("out of memory in operator new, with no C++ library to throw std::bad_alloc");
	abort();
}

static ALWAYS_INLINE bool goes_to_malloc(enum operator_index index)
{
	if (UNLIKELY(!resolved))
		allocator_resolve_cxx();
	return uses_malloc[index];
}

#define NEXT(name)                                                     \
	((__typeof__(name) *)(LIKELY(next_operators[OPERATOR##name])   \
				      ? next_operators[OPERATOR##name] \
				      : find_next(OPERATOR##name, __builtin_return_address(0))))

static ALWAYS_INLINE void *aligned(size_t size, size_t alignment)
{
	return tracked_memalign(alignment, size);
}

/* The usual case stands apart, so that it saves no register for the others. */
#define X(name, parameters, arguments, allocate)                                       \
	static NOINLINE void *unusual##name parameters;                                \
	EXPORT void *name parameters;                                                  \
	void *name parameters                                                          \
	{                                                                              \
		void *block;                                                           \
		if (LIKELY(uses_malloc[OPERATOR##name]) && LIKELY(block = (allocate))) \
			return block;                                                  \
		return unusual##name arguments;                                        \
	}                                                                              \
	static void *unusual##name parameters                                          \
	{                                                                              \
		void *block;                                                           \
		if (goes_to_malloc(OPERATOR##name) && (block = (allocate)))            \
			return block;                                                  \
		return NEXT(name) arguments;                                           \
	}
NEW_OPERATORS(X)
#undef X

#define X(name, parameters, arguments, unused)           \
	EXPORT void name parameters;                     \
	static NOINLINE void unusual##name parameters    \
	{                                                \
		if (goes_to_malloc(OPERATOR##name))      \
			tracked_free(block);             \
		else                                     \
			NEXT(name) arguments;            \
	}                                                \
	void name parameters                             \
	{                                                \
		if (LIKELY(uses_malloc[OPERATOR##name])) \
			tracked_free(block);             \
		else                                     \
			unusual##name arguments;         \
	}
DELETE_OPERATORS(X)
#undef X
