/*
 * C++'s operators. If the program has replaced them, ours only pass calls on: the replacement gets
 * its memory from malloc, which sees it. Otherwise ours call malloc directly, because the operators
 * of jemalloc and tcmalloc bypass malloc and libstdc++'s change sizes. If malloc fails, they call
 * the next operator, which fails in the way that C++ requires.
 */
#include "client/runtime/interpose/new_delete.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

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
};

static const char *const operator_names[] = {
#define X(name, ...) #name,
	NEW_OPERATORS(X) DELETE_OPERATORS(X)
#undef X
};

static void *next_operators[OPERATOR_COUNT];
static bool uses_malloc[OPERATOR_COUNT];
static _Atomic bool resolved;

/* A failed dlsym leaves a message for dlerror. The first call reads it, and the second frees it. */
static void *look_up(void *scope, const char *name)
{
	void *function = UNTRACKED(dlsym(scope, name));

	if (!function) {
		UNTRACKED(dlerror());
		UNTRACKED(dlerror());
	}
	return function;
}

static bool is_needed(void)
{
	for (const struct link_map *module = modules_first_loaded(); module;
	     module = module->l_next) {
		struct dynamic dynamic = dynamic_of(module);

		if (dynamic_imports(&dynamic, "_Zn") || dynamic_imports(&dynamic, "_Zd"))
			return true;
	}
	return false;
}

/*
 * A C program has no operators, so a C++ plug-in gets its own or its library's, and may inline some
 * of them. Ours must not take the place of the rest. The loader skips a symbol whose value is 0.
 */
static void withdraw_exports(void)
{
	struct dynamic dynamic = dynamic_of(module_of(operator_names));
	struct patch patch = {.module = dynamic.module};

	for (size_t i = 0; i < OPERATOR_COUNT; i++)
		patch_word(&patch, &dynamic_symbol(&dynamic, operator_names[i])->st_value, 0);
	patch_end(&patch);
}

/* Returns whether the program, or a library other than the allocator, has replaced any of them. */
static bool find_next_operators(void)
{
	const struct link_map *standard_library = module_of(look_up(RTLD_NEXT, GET_NEW_HANDLER));
	bool replaced = false;

	for (size_t i = 0; i < OPERATOR_COUNT; i++) {
		const struct link_map *next;

		next_operators[i] = look_up(RTLD_NEXT, operator_names[i]);
		next = module_of(next_operators[i]);
		replaced |= module_of(look_up(RTLD_DEFAULT, operator_names[i])) !=
			    module_of(operator_names);
		replaced |= next && next != standard_library &&
			    next != module_of(bare_allocator.malloc);
	}
	return replaced;
}

COLD void operators_resolve(void)
{
	bool replaced = false;

	if (resolved)
		return;
	allocator_resolve();
	if (look_up(RTLD_NEXT, operator_names[OPERATOR_Znwm]))
		replaced = find_next_operators() || !allocator_is_interposed();
	else if (!is_needed())
		withdraw_exports();
	for (size_t i = 0; i < OPERATOR_COUNT; i++)
		uses_malloc[i] = !replaced || !next_operators[i] ||
				 module_of(next_operators[i]) == module_of(bare_allocator.malloc);
	resolved = true;
}

/* Stands in for the next operator in a program that has been linked without a C++ library. */
static COLD void *fail_without_library(enum operator_index index)
{
	if (strstr(operator_names[index], "nothrow"))
		return NULL;
	runtime_warn("out of memory in operator new, with no C++ library to throw std::bad_alloc");
	abort();
}

static ALWAYS_INLINE bool goes_to_malloc(enum operator_index index)
{
	if (UNLIKELY(!resolved))
		operators_resolve();
	return uses_malloc[index];
}

#define NEXT(name) ((__typeof__(name) *)next_operators[OPERATOR##name])

static ALWAYS_INLINE void *aligned(size_t size, size_t alignment)
{
	return tracked_memalign(alignment, size);
}

/* The rare cases have a function of their own, so that the usual one saves few registers. */
#define X(name, parameters, arguments, allocate)                                                 \
	static NOINLINE void *unusual##name parameters;                                          \
	EXPORT void *name parameters;                                                            \
	void *name parameters                                                                    \
	{                                                                                        \
		void *block;                                                                     \
		if (LIKELY(uses_malloc[OPERATOR##name]) && LIKELY(block = (allocate)))           \
			return block;                                                            \
		return unusual##name arguments;                                                  \
	}                                                                                        \
	static void *unusual##name parameters                                                    \
	{                                                                                        \
		void *block;                                                                     \
		if (goes_to_malloc(OPERATOR##name) && (block = (allocate)))                      \
			return block;                                                            \
		return NEXT(name) ? NEXT(name) arguments : fail_without_library(OPERATOR##name); \
	}
NEW_OPERATORS(X)
#undef X

/* Once the runtime has started, the first call binds `untracked` to the allocator's free. */
#define X(name, parameters, arguments, unused)                                                  \
	EXPORT void name parameters;                                                            \
	static NOINLINE void unusual##name parameters;                                          \
	static _Atomic(__typeof__(name) *) untracked##name = unusual##name;                     \
	void name parameters                                                                    \
	{                                                                                       \
		if (UNLIKELY(blocks_may_hold(block)))                                           \
			unusual##name arguments;                                                \
		else                                                                            \
			atomic_load_explicit(&untracked##name, memory_order_relaxed) arguments; \
	}                                                                                       \
	static void unusual##name parameters                                                    \
	{                                                                                       \
		if (!goes_to_malloc(OPERATOR##name)) {                                          \
			NEXT(name) arguments;                                                   \
			return;                                                                 \
		}                                                                               \
		if (untracked##name == unusual##name && this_process.tracking)                  \
			untracked##name = (void *)next_allocator.free_unsampled;                \
		tracked_free(block);                                                            \
	}
DELETE_OPERATORS(X)
#undef X

void operators_unbind(void)
{
#define X(name, ...) untracked##name = unusual##name;
	DELETE_OPERATORS(X)
#undef X
}
