#include "client/hints/placement.h"

#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "client/hints/region.h"

/* The flags of jemalloc's mallocx, as its header defines them. */
#define MALLOCX_TCACHE_NONE (1 << 8)
#define MALLOCX_ARENA(arena) ((int)((arena) + 1) << 20)

enum placement {
	PLACED_NOWHERE,
	PLACED_IN_REGION,
	PLACED_IN_ARENA,
};

static pthread_once_t once = PTHREAD_ONCE_INIT;
static enum placement placement;
static const char *description;
static void *(*mallocx)(size_t size, int flags);
static unsigned arena;

/* The file whose definition of the symbol the program uses; "" if there is none. */
static const char *file_of(void *scope, const char *symbol)
{
	void *address = dlsym(scope, symbol);
	Dl_info info;

	if (!address || !dladdr(address, &info) || !info.dli_fname)
		return "";
	return basename(info.dli_fname);
}

static bool is_in(void *scope, const char *symbol, const char *library)
{
	return strncmp(file_of(scope, symbol), library, strlen(library)) == 0;
}

/* A replaced operator may keep a header or a heap of its own, and would not know our blocks. */
static bool has_plain_operators(void)
{
	static const char *const operators[] = {
		"_Znwm",   "_Znam",   "_ZnwmSt11align_val_t",	"_ZnamSt11align_val_t",
		"_ZdlPv",  "_ZdaPv",  "_ZdlPvSt11align_val_t",	"_ZdaPvSt11align_val_t",
		"_ZdlPvm", "_ZdaPvm", "_ZdlPvmSt11align_val_t", "_ZdaPvmSt11align_val_t"};

	for (size_t i = 0; i < COUNT_OF(operators); i++)
		if (!is_in(RTLD_DEFAULT, operators[i], "libstdc++.so") &&
		    !is_in(RTLD_DEFAULT, operators[i], "libc++") &&
		    !is_in(RTLD_DEFAULT, operators[i], "libjemalloc.so"))
			return false;
	return true;
}

static bool create_arena(void)
{
	int (*mallctl)(const char *, void *, size_t *, void *, size_t) =
		dlsym(RTLD_DEFAULT, "mallctl");
	size_t size = sizeof arena;

	mallocx = dlsym(RTLD_DEFAULT, "mallocx");
	return mallctl && mallocx && mallctl("arenas.create", &arena, &size, NULL, 0) == 0;
}

static void decide(void)
{
	bool sees_free = is_in(RTLD_DEFAULT, "free", "libmemprofd_hints.so");

	description =
		"not kept apart, since the program has another allocator or its own operator new";
	if (!has_plain_operators())
		return;
	if (is_in(sees_free ? RTLD_NEXT : RTLD_DEFAULT, "free", "libjemalloc.so")) {
		placement = create_arena() ? PLACED_IN_ARENA : PLACED_NOWHERE;
		description = placement ? "in a jemalloc arena of their own"
					: "not kept apart, since jemalloc gave no arena";
	} else if (sees_free && is_in(RTLD_NEXT, "free", "libc.so")) {
		placement = region_reserve() ? PLACED_IN_REGION : PLACED_NOWHERE;
		description = placement ? "on pages of their own, beside glibc's heap"
					: "not kept apart, since there was no address space";
	}
}

/* dlsym takes the loader's lock, so do it before there are threads that could hold that. */
__attribute__((constructor)) static void decide_once(void)
{
	pthread_once(&once, decide);
}

void *placement_allocate(size_t size, size_t alignment)
{
	decide_once();
	if (placement == PLACED_IN_REGION)
		return region_allocate(size, alignment);
	if (placement != PLACED_IN_ARENA)
		return NULL;
	/* The thread's cache holds blocks of other arenas, so it is bypassed. */
	return mallocx(MAX(size, 1), MALLOCX_ARENA(arena) | MALLOCX_TCACHE_NONE |
					     (alignment ? __builtin_ctzl(alignment) : 0));
}

const char *placement_describe(void)
{
	decide_once();
	return description;
}

/* Every operator delete ends in free, even one that a library has linked statically. */
EXPORTED void free(void *block)
{
	static void (*_Atomic next)(void *);
	static __thread volatile bool is_looking __attribute__((tls_model("initial-exec")));

	if (UNLIKELY(region_has(block))) {
		int error = errno;

		region_free(block);
		errno = error;
		return;
	}
	/* dlsym may free the text of an earlier error, which then stays allocated. */
	if (UNLIKELY(!next)) {
		if (is_looking)
			return;
		is_looking = true;
		next = dlsym(RTLD_NEXT, "free");
		is_looking = false;
	}
	next(block);
}

/* Programs that account for their memory ask this of blocks from new too. */
EXPORTED size_t malloc_usable_size(void *block)
{
	static size_t (*_Atomic next)(void *);

	if (region_has(block))
		return region_block_size(block);
	if (!next)
		next = dlsym(RTLD_NEXT, "malloc_usable_size");
	return next(block);
}
