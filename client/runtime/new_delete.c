/*
 * C++'s operators. libstdc++'s and any replacement's get their memory from malloc, which sees it,
 * so those calls are only passed on. An allocator's own (jemalloc, tcmalloc) bypass malloc, so
 * there the request goes to malloc instead, and to the operator only to fail in the way that C++
 * requires.
 */
#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>

#include "client/runtime/allocator.h"
#include "client/runtime/track.h"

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

static struct link_map *module_of(const void *address)
{
	struct dl_find_object found;

	return _dl_find_object((void *)address, &found) == 0 ? found.dlfo_link_map : NULL;
}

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
	bool has_next, program_has_own;

	if (resolved)
		return;
	allocator_resolve();
	has_next = look_up(RTLD_NEXT, operator_names[OPERATOR_Znwm]);
	program_has_own = module_of(look_up(RTLD_DEFAULT, operator_names[OPERATOR_Znwm])) !=
			  module_of(operator_names);
	for (size_t i = 0; i < OPERATOR_COUNT; i++) {
		void *next = has_next ? look_up(RTLD_NEXT, operator_names[i]) : NULL;

		next_operators[i] = next;
		/* A C program has no next one, though a plug-in may bring libstdc++ later. */
		uses_malloc[i] = next ? module_of(next) == module_of(next_allocator.malloc)
				      : !program_has_own;
	}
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

static void *aligned(size_t size, size_t alignment)
{
	return TRACKED(size, next_allocator.memalign(alignment, size));
}

#define X(name, parameters, arguments, allocate)                                  \
	EXPORT void *name parameters;                                             \
	void *name parameters                                                     \
	{                                                                         \
		void *block;                                                      \
		if (goes_to_malloc(OPERATOR##name) && LIKELY(block = (allocate))) \
			return block;                                             \
		return NEXT(name) arguments;                                      \
	}
NEW_OPERATORS(X)
#undef X

#define X(name, parameters, arguments, unused)      \
	EXPORT void name parameters;                \
	void name parameters                        \
	{                                           \
		if (goes_to_malloc(OPERATOR##name)) \
			tracked_free(block);        \
		else                                \
			NEXT(name) arguments;       \
	}
DELETE_OPERATORS(X)
#undef X
