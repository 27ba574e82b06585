// Each allocation function at a site of its own. Every site keeps one of its blocks.
#include <cerrno>
#include <cstdint>
#include <initializer_list>
#include <malloc.h>
#include <new>

#include "scenario.h"

static void *aligned_to(size_t alignment, void *block)
{
	REQUIRE(block && (uintptr_t)block % alignment == 0);
	return block;
}

#define FAMILY(name, count, alignment, allocate, release)                \
	extern "C" SITE void by_##name()                                 \
	{                                                                \
		for (size_t i = opaque(count); i; i--) {                 \
			void *p = aligned_to(alignment, used(allocate)); \
			if (opaque(i) > 1)                               \
				release;                                 \
		}                                                        \
	}

static inline __attribute__((always_inline)) void *posix(size_t alignment, size_t size)
{
	void *block = nullptr;

	return posix_memalign(&block, alignment, size) ? nullptr : block;
}

static const std::align_val_t wide{256};

FAMILY(malloc, 2, 16, malloc(100), free(p))
FAMILY(empty_malloc, 3, 8, malloc(opaque(0)), free(p))
FAMILY(large_malloc, 4, 16, malloc(3 << 20), free(p))
FAMILY(calloc, 5, 16, calloc(7, 30), free(p))
FAMILY(realloc_of_null, 6, 16, realloc(used(nullptr), 50), REQUIRE(!realloc(p, opaque(0))))
FAMILY(reallocarray, 7, 16, reallocarray(used(nullptr), 3, 40), free(p))
FAMILY(posix_memalign, 8, 128, posix(128, 130), free(p))
FAMILY(aligned_alloc, 9, 512, aligned_alloc(512, 1024), free(p))
FAMILY(memalign, 10, 1 << 20, memalign(1 << 20, 70), free(p))
FAMILY(valloc, 11, 4096, valloc(5000), free(p))
FAMILY(new, 12, 16, operator new(24), operator delete(p))
FAMILY(new_array, 13, 16, operator new[](25), operator delete[](p))
FAMILY(sized_delete, 14, 16, operator new(26), operator delete(p, 26))
FAMILY(sized_delete_array, 15, 16, operator new[](27), operator delete[](p, 27))
FAMILY(nothrow_new, 16, 16, operator new(28, std::nothrow), operator delete(p, std::nothrow))
FAMILY(nothrow_new_array, 17,
       16, operator new[](29, std::nothrow), operator delete[](p, std::nothrow))
FAMILY(aligned_new, 18, 256, operator new(30, wide), operator delete(p, wide))
FAMILY(aligned_new_array, 19, 256, operator new[](31, wide), operator delete[](p, wide))
FAMILY(aligned_sized_delete, 20, 256, operator new(32, wide), operator delete(p, 32, wide))
FAMILY(aligned_sized_delete_array, 21,
       256, operator new[](33, wide), operator delete[](p, 33, wide))
FAMILY(aligned_nothrow_new, 22,
       256, operator new(34, wide, std::nothrow), operator delete(p, wide, std::nothrow))
FAMILY(aligned_nothrow_new_array, 23,
       256, operator new[](35, wide, std::nothrow), operator delete[](p, wide, std::nothrow))
FAMILY(pvalloc, 24, 4096, pvalloc(100), free(p))

// Sizes 1000, 2000, ... 300000, the content intact at each step; then a failure that keeps it.
extern "C" SITE void by_realloc()
{
	unsigned char *block = nullptr;

	for (size_t step = opaque(1); step <= opaque(300); step++) {
		block = (unsigned char *)used(realloc(used(block), step * 1000));
		REQUIRE(block && malloc_usable_size(block) >= step * 1000);
		REQUIRE(step == 1 ||
			(block[0] == 1 && block[(step - 1) * 1000 - 1] == (step - 1) % 256));
		memset(block + (step - 1) * 1000, (int)(step % 256), 1000);
	}
	REQUIRE(block && !used(realloc(used(block), opaque(SIZE_MAX / 2))) && block[0] == 1);
}

extern "C" SITE void by_failure()
{
	size_t huge = opaque(SIZE_MAX - 10);
	void *block = nullptr;

	errno = 0;
	REQUIRE(!used(malloc(huge)) && errno == ENOMEM);
	REQUIRE(!used(malloc(opaque(SIZE_MAX))));
	REQUIRE(!used(calloc(huge, 2)) && !used(reallocarray(nullptr, huge, 2)));
	REQUIRE(posix_memalign(&block, opaque(24), 8) == EINVAL && !block);
	REQUIRE(posix_memalign(&block, 64, huge / 2) == ENOMEM && !block);
	REQUIRE(!used(operator new(huge / 2, std::nothrow)));
}

extern "C" SITE void dirty_then_calloc()
{
	for (size_t size = 10; size < 20 << 20; size *= 7) {
		char *block = (char *)used(malloc(size));

		free(used(memset(block, 1, size)));
		block = (char *)used(calloc(1, size));
		REQUIRE(!memchr(block, 1, size));
		free(block);
	}
}

int main(int count, char **)
{
	for (auto site : {by_malloc,
			  by_empty_malloc,
			  by_large_malloc,
			  by_calloc,
			  by_realloc_of_null,
			  by_reallocarray,
			  by_posix_memalign,
			  by_aligned_alloc,
			  by_memalign,
			  by_valloc,
			  by_new,
			  by_new_array,
			  by_sized_delete,
			  by_sized_delete_array,
			  by_nothrow_new,
			  by_nothrow_new_array,
			  by_aligned_new,
			  by_aligned_new_array,
			  by_aligned_sized_delete,
			  by_aligned_sized_delete_array,
			  by_aligned_nothrow_new,
			  by_aligned_nothrow_new_array,
			  by_realloc,
			  by_failure,
			  dirty_then_calloc})
		((void (*)())used((void *)site))();
	// jemalloc has no pvalloc, and cannot free a block of glibc's.
	if (count == 1)
		by_pvalloc();
}
