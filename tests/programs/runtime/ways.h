/*
 * Every way to allocate, resize and free, for the allocator that a macro names. Each expression may
 * use `size`, and the block `p`. The blocks of every way can also go back through free.
 */
#pragma once

#include <malloc.h>
#include <new>

#define WIDE std::align_val_t(128)
#define OUT(call)                       \
	({                              \
		void *out = nullptr;    \
		(call) ? nullptr : out; \
	})

/* clang-format off */
#if defined WITH_JEMALLOC
#include <jemalloc/jemalloc.h>

#define OWN_WAYS \
	ALLOCATE(mallocx, mallocx(size, 0), dallocx(p, 0)) \
	ALLOCATE(mallocx_sized, mallocx(size, MALLOCX_ZERO), sdallocx(p, nallocx(size, 0), 0)) \
	ALLOCATE(mallocx_aligned, mallocx(size, MALLOCX_ALIGN(32)), sdallocx(p, size, MALLOCX_ALIGN(32))) \
	ALLOCATE(malloc_dallocx, malloc(size), dallocx(p, MALLOCX_TCACHE_NONE)) \
	ALLOCATE(malloc_sdallocx, malloc(size), sdallocx(p, size, 0)) \
	ALLOCATE(new_sdallocx, operator new(size), sdallocx(p, sallocx(p, 0), 0)) \
	RESIZE(rallocx, rallocx(p, size, 0)) \
	IN_PLACE(xallocx, xallocx(p, size, 0, 0) >= size ? p : nullptr)

#elif defined WITH_TCMALLOC
#include <gperftools/tcmalloc.h>

#define OPERATORS(new, delete) \
	ALLOCATE(new, new(size), delete(p)) \
	ALLOCATE(new##_sized, new(size), delete##_sized(p, size)) \
	ALLOCATE(new##_nothrow, new##_nothrow(size, std::nothrow), delete##_nothrow(p, std::nothrow)) \
	ALLOCATE(new##_aligned, new##_aligned(size, WIDE), delete##_aligned(p, WIDE)) \
	ALLOCATE(new##_sized_aligned, new##_aligned(size, WIDE), delete##_sized_aligned(p, size, WIDE)) \
	ALLOCATE(new##_aligned_nothrow, new##_aligned_nothrow(size, WIDE, std::nothrow), \
		 delete##_aligned_nothrow(p, WIDE, std::nothrow))

#define OWN_WAYS \
	ALLOCATE(tc_malloc, tc_malloc(size), tc_free_sized(p, size)) \
	ALLOCATE(tc_malloc_skip, tc_malloc_skip_new_handler(size), tc_cfree(p)) \
	ALLOCATE(tc_calloc, tc_calloc(size, 1), tc_free(p)) \
	ALLOCATE(tc_memalign, tc_memalign(32, size), tc_free(p)) \
	ALLOCATE(tc_posix_memalign, OUT(tc_posix_memalign(&out, 32, size)), tc_free(p)) \
	ALLOCATE(tc_valloc, tc_valloc(size), tc_free(p)) \
	ALLOCATE(tc_pvalloc, tc_pvalloc(size), tc_free(p)) \
	ALLOCATE(malloc_tc_free_sized, malloc(size), tc_free_sized(p, size)) \
	ALLOCATE(new_tc_delete_sized, operator new(size), tc_delete_sized(p, size)) \
	OPERATORS(tc_new, tc_delete) \
	OPERATORS(tc_newarray, tc_deletearray) \
	RESIZE(tc_realloc, tc_realloc(p, size))

#elif defined WITH_MIMALLOC
#include <mimalloc.h>

#define HEAP mi_heap_get_default(),
#define ALIGNED(KIND, name, ...) \
	KIND(name, name(__VA_ARGS__)) \
	KIND(name##_aligned, name##_aligned(__VA_ARGS__, 32)) \
	KIND(name##_aligned_at, name##_aligned_at(__VA_ARGS__, 32, 0))
#define PLAIN(name, call) ALLOCATE(name, call, mi_free(p))
#define IN_HEAP(mi, ...) \
	ALIGNED(PLAIN, mi##malloc, __VA_ARGS__ size) \
	ALIGNED(PLAIN, mi##zalloc, __VA_ARGS__ size) \
	ALIGNED(PLAIN, mi##calloc, __VA_ARGS__ size / 2, 2) \
	ALIGNED(RESIZE, mi##realloc, __VA_ARGS__ p, size) \
	ALIGNED(RESIZE, mi##rezalloc, __VA_ARGS__ p, size) \
	ALIGNED(RESIZE, mi##recalloc, __VA_ARGS__ p, 2, size / 2) \
	PLAIN(mi##malloc_small, size > 1024 ? mi_malloc(size) : mi##malloc_small(__VA_ARGS__ size)) \
	PLAIN(mi##mallocn, mi##mallocn(__VA_ARGS__ 2, size / 2)) \
	PLAIN(mi##strdup, mi##strdup(__VA_ARGS__ text_of(size))) \
	PLAIN(mi##strndup, mi##strndup(__VA_ARGS__ text_of(size + 9), size - 1)) \
	RESIZE(mi##reallocn, mi##reallocn(__VA_ARGS__ p, 2, size / 2)) \
	RESIZE(mi##reallocf, mi##reallocf(__VA_ARGS__ p, size))

#define OWN_WAYS \
	IN_HEAP(mi_, ) \
	IN_HEAP(mi_heap_, HEAP) \
	PLAIN(mi_zalloc_small, size > 1024 ? mi_zalloc(size) : mi_zalloc_small(size)) \
	PLAIN(mi_valloc, mi_valloc(size)) \
	PLAIN(mi_pvalloc, mi_pvalloc(size)) \
	PLAIN(mi_posix_memalign, OUT(mi_posix_memalign(&out, 32, size))) \
	PLAIN(mi_new, mi_new(size)) \
	PLAIN(mi_new_n, mi_new_n(2, size / 2)) \
	PLAIN(mi_new_nothrow, mi_new_nothrow(size)) \
	PLAIN(mi_new_aligned_nothrow, mi_new_aligned_nothrow(size, 32)) \
	PLAIN(mi_heap_alloc_new, mi_heap_alloc_new(HEAP size)) \
	PLAIN(mi_heap_alloc_new_n, mi_heap_alloc_new_n(HEAP 2, size / 2)) \
	PLAIN(mi_mbsdup, mi_mbsdup((const unsigned char *)text_of(size))) \
	PLAIN(mi_wcsdup, mi_wcsdup((const unsigned short *)text_of(size - 1))) \
	ALLOCATE(mi_memalign, mi_memalign(32, size), mi_free_aligned(p, 32)) \
	ALLOCATE(mi_aligned_alloc, mi_aligned_alloc(8, size), mi_cfree(p)) \
	ALLOCATE(mi_new_aligned, mi_new_aligned(size, 32), mi_free_size_aligned(p, size, 32)) \
	ALLOCATE(malloc_mi_free, malloc(size), mi_free(p)) \
	ALLOCATE(new_mi_free_size, operator new(size), mi_free_size(p, size)) \
	RESIZE(mi_new_realloc, mi_new_realloc(p, size)) \
	RESIZE(mi_new_reallocn, mi_new_reallocn(p, 2, size / 2)) \
	RESIZE(mi_reallocarray, mi_reallocarray(p, 2, size / 2)) \
	RESIZE(mi_reallocarr, mi_reallocarr(&p, 2, size / 2) ? nullptr : p) \
	RESIZE(mi_aligned_recalloc, mi_aligned_recalloc(p, 2, size / 2, 32)) \
	RESIZE(mi_aligned_offset_recalloc, mi_aligned_offset_recalloc(p, 2, size / 2, 32, 0)) \
	IN_PLACE(mi_expand, mi_expand(p, size)) \
	IN_PLACE(mi__expand, mi__expand(p, size))

#else
extern "C" {
void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t);
void __libc_free(void *);
}

#define OWN_WAYS \
	ALLOCATE(pvalloc, pvalloc(size), free(p)) \
	ALLOCATE(libc_malloc, __libc_malloc(size), __libc_free(p)) \
	ALLOCATE(libc_calloc, __libc_calloc(2, size / 2), __libc_free(p)) \
	ALLOCATE(libc_memalign, __libc_memalign(32, size), __libc_free(p)) \
	RESIZE(libc_realloc, __libc_realloc(p, size))
#endif

#define WAYS \
	ALLOCATE(malloc, malloc(size), free(p)) \
	ALLOCATE(calloc, calloc(2, size / 2), free(p)) \
	ALLOCATE(aligned_alloc, aligned_alloc(8, size), free(p)) \
	ALLOCATE(memalign, memalign(32, size), free(p)) \
	ALLOCATE(posix_memalign, OUT(posix_memalign(&out, 32, size)), free(p)) \
	ALLOCATE(valloc, valloc(size), free(p)) \
	ALLOCATE(new, operator new(size), operator delete(p, size)) \
	ALLOCATE(new_array, operator new[](size), operator delete[](p, size)) \
	ALLOCATE(new_nothrow, operator new(size, std::nothrow), operator delete(p)) \
	ALLOCATE(new_array_nothrow, operator new[](size, std::nothrow), operator delete[](p)) \
	ALLOCATE(new_aligned, operator new(size, WIDE), operator delete(p, size, WIDE)) \
	ALLOCATE(new_array_aligned, operator new[](size, WIDE), operator delete[](p, size, WIDE)) \
	ALLOCATE(new_aligned_nothrow, operator new(size, WIDE, std::nothrow), operator delete(p, WIDE)) \
	ALLOCATE(new_array_aligned_nothrow, operator new[](size, WIDE, std::nothrow), \
		 operator delete[](p, WIDE)) \
	RESIZE(realloc, realloc(p, size)) \
	RESIZE(reallocarray, reallocarray(p, 2, size / 2)) \
	OWN_WAYS
/* clang-format on */
