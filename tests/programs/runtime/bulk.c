/* The calls of jemalloc or mimalloc that free many blocks at once, or that may fail. */
#include <stdint.h>

#include "scenario.h"

#ifdef WITH_JEMALLOC
#include <jemalloc/jemalloc.h>

static SITE void make_doomed(unsigned arena)
{
	for (size_t i = opaque(1000); i; i--)
		used(mallocx(1000, MALLOCX_ARENA(arena) | MALLOCX_TCACHE_NONE));
}

static SITE void make_kept(void)
{
	for (size_t i = opaque(1000); i; i--)
		used(mallocx(1000, 0));
}

static void empty(void)
{
	size_t size = sizeof(unsigned), mib[3], length = 3;
	unsigned arena;
	char name[40];

	make_kept();
	REQUIRE(mallctl("arena.0.reset", NULL, NULL, NULL, 0) != 0);
	REQUIRE(mallctl("arenas.create", &arena, &size, NULL, 0) == 0);
	make_doomed(arena);
	sprintf(name, "arena.%u.reset", arena);
	REQUIRE(mallctl(name, NULL, NULL, NULL, 0) == 0);
	REQUIRE(mallctl("arenas.create", &arena, &size, NULL, 0) == 0);
	make_doomed(arena);
	REQUIRE(mallctlnametomib("arena.0.destroy", mib, &length) == 0);
	mib[1] = arena;
	REQUIRE(mallctlbymib(mib, length, NULL, NULL, NULL, 0) == 0);
}

static SITE void *make_unchanged(void)
{
	return used(mallocx(100, 0));
}

static void fail(void)
{
	void *block = make_unchanged();

	REQUIRE(!rallocx(block, opaque(SIZE_MAX / 2), 0) && xallocx(block, 5000, 0, 0) < 5000);
	REQUIRE(!used(mallocx(opaque(SIZE_MAX - 9), 0)));
}
#else
#include <mimalloc.h>

/* The aligned blocks start in the middle of their slots. */
static SITE void make_doomed(mi_heap_t *heap)
{
	mi_heap_t *earlier = mi_heap_set_default(heap);

	for (size_t i = opaque(500); i; i--) {
		used(mi_heap_malloc_aligned(heap, 1000, 2048));
		used(malloc(1000));
	}
	mi_heap_set_default(earlier);
}

static SITE void make_kept(mi_heap_t *heap)
{
	for (size_t i = opaque(1000); i; i--)
		used(mi_heap_malloc(heap, 1000));
}

static void empty(void)
{
	mi_heap_t *kept = mi_heap_new(), *doomed[] = {mi_heap_new(), mi_heap_new()};

	make_kept(kept);
	make_doomed(doomed[0]);
	make_doomed(doomed[1]);
	mi_heap_destroy(doomed[0]);
	mi_heap_destroy(doomed[1]);
	mi_heap_delete(kept);
}

static SITE void *make_unchanged(void)
{
	return used(mi_malloc(100));
}

static SITE void copy_strings(void)
{
	char *value, buffer[4096];

	REQUIRE(used(mi_realpath("/usr/.", buffer)) == buffer);
	REQUIRE(strcmp(mi_realpath("/usr/.", NULL), "/usr") == 0);
	REQUIRE(mi_dupenv_s(&value, NULL, "NO_SUCH_VARIABLE") == 0 && !value);
	REQUIRE(mi_dupenv_s(&value, NULL, "MEMPROFD_SERVICE") == 0 && strcmp(value, "seven") == 0);
}

static void fail(void)
{
	void *block = make_unchanged();

	REQUIRE(!mi_realloc(block, opaque(SIZE_MAX / 2)) && !mi_expand(block, 5000));
	REQUIRE(!mi_reallocn(block, opaque(SIZE_MAX / 2), 4));
	REQUIRE(mi_reallocarr(&block, opaque(SIZE_MAX / 2), 4) != 0);
	REQUIRE(!mi_reallocf(make_unchanged(), opaque(SIZE_MAX / 2)));
	copy_strings();
}
#endif

MAIN_OF(SCENARIO(empty), SCENARIO(fail))
