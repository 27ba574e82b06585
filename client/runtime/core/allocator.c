#include "client/runtime/core/allocator.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>

#include "client/runtime/core/runtime.h"
#include "proto/base/text.h"

/* X(result, name, parameters, arguments) */
#define RETURNING(X)                                                                 \
	X(void *, malloc, (size_t size), (size))                                     \
	X(void *, calloc, (size_t count, size_t size), (count, size))                \
	X(void *, realloc, (void *block, size_t size), (block, size))                \
	X(void *, aligned_alloc, (size_t alignment, size_t size), (alignment, size)) \
	X(void *, memalign, (size_t alignment, size_t size), (alignment, size))      \
	X(void *, valloc, (size_t size), (size))                                     \
	X(void *, pvalloc, (size_t size), (size))                                    \
	X(size_t, malloc_usable_size, (void *block), (block))                        \
	X(int, posix_memalign, (void **block, size_t alignment, size_t size),        \
	  (block, alignment, size))

static bool resolved;
struct allocator bare_allocator;

/* If only a library links the runtime, libc comes before it and there is no next definition. */
static void *look_up_next(const char *name)
{
	void *function = dlsym(RTLD_NEXT, name);

	return function ? function : dlsym(RTLD_DEFAULT, name);
}

bool allocator_has_native_functions(const struct dynamic *module)
{
	return dynamic_symbol(module, "mallocx") || dynamic_symbol(module, "je_mallocx") ||
	       dynamic_symbol(module, "tc_malloc") || dynamic_symbol(module, "mi_malloc");
}

/*
 * An unknown allocator may build calloc from malloc, or malloc from mallocx. That must count once.
 */
#define X(result, name, parameters, arguments)                   \
	static result guarded_##name parameters                  \
	{                                                        \
		return UNTRACKED(bare_allocator.name arguments); \
	}
RETURNING(X)
#undef X

/* The module of malloc, if that is of an allocator which needs no guards. */
static const struct link_map *known_allocator(void)
{
	struct dynamic dynamic = dynamic_of(module_of(bare_allocator.malloc));

	return allocator_is_glibc() || allocator_has_native_functions(&dynamic) ? dynamic.module
										: NULL;
}

/* For a runtime that was loaded late, the next definition would be libc's, whatever comes before.
 */
static void *look_up_first(const char *name)
{
	void *function = NULL;

	for (const struct link_map *module = modules_first_loaded(); module && !function;
	     module = module->l_next) {
		struct dynamic dynamic = dynamic_of(module);

		function = module_is_runtime(module) ? NULL : dynamic_function(&dynamic, name);
	}
	return function;
}

static void resolve_with(void *(*look_up)(const char *name))
{
	const struct link_map *known;

	bare_allocator.free = bare_allocator.free_unsampled = look_up("free");
#define X(result, name, parameters, arguments) bare_allocator.name = look_up(#name);
	RETURNING(X)
#undef X
	next_allocator = bare_allocator;
	known = known_allocator();
#define X(result, name, parameters, arguments)       \
	if (module_of(bare_allocator.name) != known) \
		next_allocator.name = guarded_##name;
	RETURNING(X)
#undef X
}

/* glibc 2.34 and later allocate in dlsym only when it fails, and libc has all of these. */
COLD void allocator_resolve(void)
{
	KEEP_ERRNO;

	if (resolved)
		return;
	bare_allocator.programs_realloc = dlsym(RTLD_DEFAULT, "realloc");
	resolve_with(look_up_next);
	resolved = true;
}

COLD void allocator_resolve_late(void)
{
	resolve_with(look_up_first);
}

#define X(result, name, parameters, arguments)        \
	static COLD result first_##name parameters    \
	{                                             \
		allocator_resolve();                  \
		return next_allocator.name arguments; \
	}
RETURNING(X)
X(void *, programs_realloc, (void *block, size_t size), (block, size))
#undef X

static COLD void first_free(void *block)
{
	/* dlsym itself frees the message of an earlier failure. */
	static __thread __attribute__((tls_model("initial-exec"))) volatile bool resolving;

	if (resolving || !block)
		return;
	resolving = true;
	allocator_resolve();
	next_allocator.free(block);
}

struct allocator next_allocator = {.free = first_free,
				   .free_unsampled = first_free,
				   .programs_realloc = first_programs_realloc,
#define X(result, name, parameters, arguments) .name = first_##name,
				   RETURNING(X)
#undef X
};

void *allocator_call(enum allocation_call call, size_t size, size_t alignment)
{
	void *block;

	switch (call) {
	case CALL_MALLOC:
		return next_allocator.malloc(size);
	case CALL_CALLOC:
		return next_allocator.calloc(1, size);
	case CALL_POSIX_MEMALIGN:
		return next_allocator.posix_memalign(&block, alignment, size) ? NULL : block;
	case CALL_ALIGNED_ALLOC:
		return next_allocator.aligned_alloc(alignment, size);
	case CALL_MEMALIGN:
		return next_allocator.memalign(alignment, size);
	case CALL_VALLOC:
		return next_allocator.valloc(size);
	default:
		return next_allocator.pvalloc(size);
	}
}

void allocator_divert_every_free(void (*function)(void *block))
{
	next_allocator.free_unsampled = function;
}

bool allocator_is_glibc(void)
{
	return module_of(bare_allocator.malloc) == module_of(gnu_get_libc_version());
}

bool allocator_is_complete(void)
{
	const struct link_map *module = module_of(bare_allocator.malloc);

	return module_of(bare_allocator.memalign) == module &&
	       module_of(bare_allocator.malloc_usable_size) == module;
}

bool allocator_is_interposed(void)
{
	void *first = dlsym(RTLD_DEFAULT, "malloc");
	const Elf64_Sym *symbol;
	Dl_info unused;

	if (module_of(first) == module_of(&resolved))
		return true;
	/* A non-PIE program that takes malloc's address has a PLT stub of that name, which leads
	 * on. */
	if (!dladdr1(first, &unused, (void **)&symbol, RTLD_DL_SYMENT) || !symbol ||
	    symbol->st_shndx != SHN_UNDEF)
		return false;
	for (const struct link_map *module = module_of(&resolved); module; module = module->l_prev)
		if (module == module_of(bare_allocator.malloc))
			return false;
	return true;
}

bool allocator_is_tracked(const struct link_map *module)
{
	struct dynamic dynamic;

	if (module == module_of(bare_allocator.malloc))
		return true;
	if (!strstr(text_basename(module->l_name), "malloc"))
		return false;
	dynamic = dynamic_of(module);
	return allocator_has_native_functions(&dynamic);
}

bool allocator_is_built_in(void)
{
	struct dynamic program = dynamic_of(modules_first_loaded());

	return dynamic_symbol(&program, "malloc") &&
	       !dynamic_symbol(&program, "__interceptor_malloc");
}

bool allocator_is_operator_new(const void *function)
{
	static const char names[][36] = {
		"_Znwm",
		"_Znam",
		"_ZnwmRKSt9nothrow_t",
		"_ZnamRKSt9nothrow_t",
		"_ZnwmSt11align_val_t",
		"_ZnamSt11align_val_t",
		"_ZnwmSt11align_val_tRKSt9nothrow_t",
		"_ZnamSt11align_val_tRKSt9nothrow_t",
	};
	const struct link_map *module = module_of(function);
	struct dynamic dynamic;

	if (!module || !module->l_name[0])
		return false;
	dynamic = dynamic_of(module);
	for (size_t i = 0; i < COUNT_OF(names); i++) {
		void *found = dynamic_function(&dynamic, names[i]);

		/* A module that lacks the plainest operator is unlikely to have the others. */
		if (found == function || (!found && !i))
			return found;
	}
	return false;
}
