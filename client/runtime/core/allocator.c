#include "client/runtime/core/allocator.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <link.h>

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

struct link_map *module_of(const void *address)
{
	struct dl_find_object found;

	return _dl_find_object((void *)address, &found) == 0 ? found.dlfo_link_map : NULL;
}

/* There is no next one if only a library of the program links the runtime: libc comes first. */
static void *look_up(const char *name)
{
	void *function = dlsym(RTLD_NEXT, name);

	return function ? function : dlsym(RTLD_DEFAULT, name);
}

/* glibc 2.34 and later allocate in dlsym only when it fails, and libc has all of these. */
COLD void allocator_resolve(void)
{
	KEEP_ERRNO;

	if (resolved)
		return;
	next_allocator.free = next_allocator.free_unsampled = look_up("free");
#define X(result, name, parameters, arguments) next_allocator.name = look_up(#name);
	RETURNING(X)
#undef X
	resolved = true;
}

#define X(result, name, parameters, arguments)        \
	static COLD result first_##name parameters    \
	{                                             \
		allocator_resolve();                  \
		return next_allocator.name arguments; \
	}
RETURNING(X)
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
	return module_of(next_allocator.malloc) == module_of(gnu_get_libc_version());
}

bool allocator_is_complete(void)
{
	const struct link_map *module = module_of(next_allocator.malloc);

	return module_of(next_allocator.memalign) == module &&
	       module_of(next_allocator.malloc_usable_size) == module;
}

bool allocator_is_interposed(void)
{
	void *first = dlsym(RTLD_DEFAULT, "malloc");
	const Elf64_Sym *symbol;
	Dl_info unused;

	if (module_of(first) == module_of(&resolved))
		return true;
	/* A program at a fixed address that takes malloc's address has a stub by that name. */
	if (!dladdr1(first, &unused, (void **)&symbol, RTLD_DL_SYMENT) || !symbol ||
	    symbol->st_shndx != SHN_UNDEF)
		return false;
	for (const struct link_map *module = module_of(&resolved); module; module = module->l_prev)
		if (module == module_of(next_allocator.malloc))
			return false;
	return true;
}
