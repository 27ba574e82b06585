/*
 * Every function through which glibc, jemalloc, tcmalloc and mimalloc allocate, resize or free.
 * Functions that only ask about a block are wrapped only with --idle, which moves blocks.
 *
 * X(name, kind, arguments, helper). The kinds are those of `enum native_kind`. The arguments have a
 * letter each, up to the last one that matters:
 *
 *   p  a block    s  a size    n  a count that multiplies the size    a  an alignment
 *   h  a heap     b  the caller's buffer, which makes allocating unnecessary    -  any other
 *
 * The helper is another function of the same library: for a sized free, the one without a size;
 * for a copy of a string, the one that resizes it.
 */
#pragma once

/* clang-format off */

/* Several allocators in one process may define these. */
#define COMMON_FUNCTIONS(X)                                                        \
	STANDARD_FUNCTIONS(X, )                                                    \
	X(pvalloc, ALLOCATE, "s", "")                                              \
	X(reallocarray, RESIZE, "pns", "")                                         \
	X(reallocarr, RESIZE_INDIRECT, "pns", "")                                  \
	X(reallocf, RESIZE_OR_FREE, "ps", "")                                      \
	X(cfree, FREE, "p", "")                                                    \
	X(vfree, FREE, "p", "")                                                    \
	X(_aligned_malloc, ALLOCATE, "as", "")                                     \
	X(__libc_malloc, ALLOCATE, "s", "")                                        \
	X(__libc_calloc, ALLOCATE, "ns", "")                                       \
	X(__libc_memalign, ALLOCATE, "as", "")                                     \
	X(__libc_valloc, ALLOCATE, "s", "")                                        \
	X(__libc_pvalloc, ALLOCATE, "s", "")                                       \
	X(__libc_realloc, RESIZE, "ps", "")                                        \
	X(__libc_free, FREE, "p", "")                                              \
	X(__libc_cfree, FREE, "p", "")                                             \
	X(__posix_memalign, ALLOCATE_INDIRECT, "-as", "")                          \
	X(_Znwm, ALLOCATE_OR_THROW, "s", "")                                       \
	X(_Znam, ALLOCATE_OR_THROW, "s", "")                                       \
	X(_ZnwmSt11align_val_t, ALLOCATE_OR_THROW, "sa", "")                       \
	X(_ZnamSt11align_val_t, ALLOCATE_OR_THROW, "sa", "")                       \
	X(_ZnwmRKSt9nothrow_t, ALLOCATE, "s", "")                                  \
	X(_ZnamRKSt9nothrow_t, ALLOCATE, "s", "")                                  \
	X(_ZnwmSt11align_val_tRKSt9nothrow_t, ALLOCATE, "sa", "")                  \
	X(_ZnamSt11align_val_tRKSt9nothrow_t, ALLOCATE, "sa", "")                  \
	X(_ZdlPv, FREE, "p", "")                                                   \
	X(_ZdaPv, FREE, "p", "")                                                   \
	X(_ZdlPvRKSt9nothrow_t, FREE, "p", "")                                     \
	X(_ZdaPvRKSt9nothrow_t, FREE, "p", "")                                     \
	X(_ZdlPvSt11align_val_t, FREE, "p", "")                                    \
	X(_ZdaPvSt11align_val_t, FREE, "p", "")                                    \
	X(_ZdlPvSt11align_val_tRKSt9nothrow_t, FREE, "p", "")                      \
	X(_ZdaPvSt11align_val_tRKSt9nothrow_t, FREE, "p", "")                      \
	X(_ZdlPvm, FREE_SIZED, "ps", "_ZdlPv")                                     \
	X(_ZdaPvm, FREE_SIZED, "ps", "_ZdaPv")                                     \
	X(_ZdlPvmSt11align_val_t, FREE_SIZED, "ps", "_ZdlPvSt11align_val_t")       \
	X(_ZdaPvmSt11align_val_t, FREE_SIZED, "ps", "_ZdaPvSt11align_val_t")

#define OWN_FUNCTIONS(X)                                                           \
	JEMALLOC_FUNCTIONS(X, )                                                    \
	JEMALLOC_FUNCTIONS(X, je_)                                                 \
	STANDARD_FUNCTIONS(X, je_)                                                 \
	TCMALLOC_FUNCTIONS(X)                                                      \
	MIMALLOC_3_FUNCTIONS(X)                                                    \
	MIMALLOC_FUNCTIONS(X)                                                      \
	MEASURING_FUNCTIONS(X)

/* The two of TCMallocImplementation are virtual, and reached through MallocExtension::instance. */
#define MEASURING_FUNCTIONS(X)                                                     \
	X(malloc_usable_size, MEASURE, "p", "")                                    \
	X(malloc_size, MEASURE, "p", "")                                           \
	X(sallocx, MEASURE, "p", "")                                               \
	X(tc_malloc_size, MEASURE, "p", "")                                        \
	X(_ZN22TCMallocImplementation16GetAllocatedSizeEPKv, MEASURE, "-p", "")    \
	X(_ZN22TCMallocImplementation12GetOwnershipEPKv, MEASURE, "-p", "")        \
	X(mi_usable_size, MEASURE, "p", "")                                        \
	X(mi_malloc_size, MEASURE, "p", "")                                        \
	X(mi_malloc_usable_size, MEASURE, "p", "")                                 \
	X(mi_is_in_heap_region, MEASURE, "p", "")                                  \
	X(mi_check_owned, MEASURE, "p", "")                                        \
	X(mi_heap_check_owned, MEASURE, "hp", "")                                  \
	X(mi_heap_contains_block, MEASURE, "hp", "")

#define STANDARD_FUNCTIONS(X, prefix)                                              \
	X(prefix##malloc, ALLOCATE, "s", "")                                       \
	X(prefix##calloc, ALLOCATE, "ns", "")                                      \
	X(prefix##aligned_alloc, ALLOCATE, "as", "")                               \
	X(prefix##memalign, ALLOCATE, "as", "")                                    \
	X(prefix##valloc, ALLOCATE, "s", "")                                       \
	X(prefix##posix_memalign, ALLOCATE_INDIRECT, "-as", "")                    \
	X(prefix##realloc, RESIZE, "ps", "")                                       \
	X(prefix##free, FREE, "p", "")                                             \
	X(prefix##free_sized, FREE_SIZED, "ps", #prefix "free")                    \
	X(prefix##free_aligned_sized, FREE_SIZED, "p-s", #prefix "free")

#define JEMALLOC_FUNCTIONS(X, prefix)                                              \
	X(prefix##mallocx, ALLOCATE, "s", "")                                      \
	X(prefix##rallocx, RESIZE, "ps", "")                                       \
	X(prefix##xallocx, EXPAND_UP_TO, "ps", "")                                 \
	X(prefix##dallocx, FREE, "p", "")                                          \
	X(prefix##sdallocx, FREE_SIZED, "ps", #prefix "dallocx")                   \
	X(prefix##mallctl, CONTROL_BY_NAME, "", #prefix "mallctlnametomib")        \
	X(prefix##mallctlbymib, CONTROL_BY_MIB, "", #prefix "mallctlnametomib")

#define TCMALLOC_FUNCTIONS(X)                                                      \
	STANDARD_FUNCTIONS(X, tc_)                                                 \
	X(tc_malloc_skip_new_handler, ALLOCATE, "s", "")                           \
	X(tc_pvalloc, ALLOCATE, "s", "")                                           \
	X(tc_cfree, FREE, "p", "")                                                 \
	TCMALLOC_OPERATORS(X, tc_new, tc_delete)                                   \
	TCMALLOC_OPERATORS(X, tc_newarray, tc_deletearray)

#define TCMALLOC_OPERATORS(X, new, delete)                                         \
	X(new, ALLOCATE_OR_THROW, "s", "")                                         \
	X(new##_aligned, ALLOCATE_OR_THROW, "sa", "")                              \
	X(new##_nothrow, ALLOCATE, "s", "")                                        \
	X(new##_aligned_nothrow, ALLOCATE, "sa", "")                               \
	X(delete, FREE, "p", "")                                                   \
	X(delete##_aligned, FREE, "p", "")                                         \
	X(delete##_nothrow, FREE, "p", "")                                         \
	X(delete##_aligned_nothrow, FREE, "p", "")                                 \
	X(delete##_sized, FREE_SIZED, "ps", #delete)                               \
	X(delete##_sized_aligned, FREE_SIZED, "ps", #delete "_aligned")

/* mimalloc's sized frees accept any size up to the block's, so they are plain frees here. */
#define MIMALLOC_FUNCTIONS(X)                                                      \
	MIMALLOC_HEAP_FUNCTIONS(X, mi_, "")                                        \
	MIMALLOC_HEAP_FUNCTIONS(X, mi_heap_, "h")                                  \
	X(mi_zalloc_small, ALLOCATE, "s", "")                                      \
	X(mi_aligned_alloc, ALLOCATE, "as", "")                                    \
	X(mi_memalign, ALLOCATE, "as", "")                                         \
	X(mi_valloc, ALLOCATE, "s", "")                                            \
	X(mi_pvalloc, ALLOCATE, "s", "")                                           \
	X(mi_posix_memalign, ALLOCATE_INDIRECT, "-as", "")                         \
	X(mi_new, ALLOCATE_OR_THROW, "s", "")                                      \
	X(mi_new_n, ALLOCATE_OR_THROW, "ns", "")                                   \
	X(mi_new_aligned, ALLOCATE_OR_THROW, "sa", "")                             \
	X(mi_new_nothrow, ALLOCATE, "s", "")                                       \
	X(mi_new_aligned_nothrow, ALLOCATE, "sa", "")                              \
	X(mi_heap_alloc_new, ALLOCATE_OR_THROW, "hs", "")                          \
	X(mi_heap_alloc_new_n, ALLOCATE_OR_THROW, "hns", "")                       \
	X(mi_new_realloc, RESIZE_OR_THROW, "ps", "")                               \
	X(mi_new_reallocn, RESIZE_OR_THROW, "pns", "")                             \
	X(mi_reallocarray, RESIZE, "pns", "")                                      \
	X(mi_reallocarr, RESIZE_INDIRECT, "pns", "")                               \
	X(mi_aligned_recalloc, RESIZE, "pnsa", "")                                 \
	X(mi_aligned_offset_recalloc, RESIZE, "pnsa", "")                          \
	X(mi_expand, EXPAND, "ps", "")                                             \
	X(mi__expand, EXPAND, "ps", "")                                            \
	X(mi_mbsdup, COPY_STRING, "", "mi_realloc")                                \
	X(mi_wcsdup, COPY_WIDE_STRING, "", "mi_realloc")                           \
	X(mi_dupenv_s, COPY_STRING_INDIRECT, "", "mi_realloc")                     \
	X(mi_free, FREE, "p", "")                                                  \
	X(mi_cfree, FREE_IF_OWN, "p", "mi_is_in_heap_region")                      \
	X(mi_free_size, FREE, "p", "")                                             \
	X(mi_free_aligned, FREE, "p", "")                                          \
	X(mi_free_size_aligned, FREE, "p", "")                                     \
	X(mi_heap_destroy, DESTROY_HEAP, "h", "mi_heap_visit_blocks")

#define MIMALLOC_3_FUNCTIONS(X)                                                    \
	X(mi_umalloc, ALLOCATE, "s", "")                                           \
	X(mi_umalloc_small, ALLOCATE, "s", "")                                     \
	X(mi_uzalloc_small, ALLOCATE, "s", "")                                     \
	X(mi_umalloc_aligned, ALLOCATE, "sa", "")                                  \
	X(mi_uzalloc_aligned, ALLOCATE, "sa", "")                                  \
	X(mi_ucalloc, ALLOCATE, "ns", "")                                          \
	X(mi_urealloc, RESIZE, "ps", "")                                           \
	X(mi_ufree, FREE, "p", "")                                                 \
	X(mi_free_small, FREE, "p", "")                                            \
	X(mi_heap_zalloc_small, ALLOCATE, "hs", "")                                \
	X(mi_theap_malloc, ALLOCATE, "hs", "")                                     \
	X(mi_theap_malloc_small, ALLOCATE, "hs", "")                               \
	X(mi_theap_malloc_aligned, ALLOCATE, "hsa", "")                            \
	X(mi_theap_zalloc, ALLOCATE, "hs", "")                                     \
	X(mi_theap_zalloc_small, ALLOCATE, "hs", "")                               \
	X(mi_theap_calloc, ALLOCATE, "hns", "")                                    \
	X(mi_theap_realloc, RESIZE, "hps", "")                                     \
	X(mi_subproc_destroy, UNSEEN, "", "")

#define MIMALLOC_HEAP_FUNCTIONS(X, prefix, heap)                                   \
	MIMALLOC_ALIGNED(X, prefix##malloc, ALLOCATE, heap "s")                    \
	MIMALLOC_ALIGNED(X, prefix##zalloc, ALLOCATE, heap "s")                    \
	MIMALLOC_ALIGNED(X, prefix##calloc, ALLOCATE, heap "ns")                   \
	MIMALLOC_ALIGNED(X, prefix##realloc, RESIZE, heap "ps")                    \
	MIMALLOC_ALIGNED(X, prefix##rezalloc, RESIZE, heap "ps")                   \
	MIMALLOC_ALIGNED(X, prefix##recalloc, RESIZE, heap "pns")                  \
	X(prefix##malloc_small, ALLOCATE, heap "s", "")                            \
	X(prefix##mallocn, ALLOCATE, heap "ns", "")                                \
	X(prefix##reallocn, RESIZE, heap "pns", "")                                \
	X(prefix##reallocf, RESIZE_OR_FREE, heap "ps", "")                         \
	X(prefix##strdup, COPY_STRING, heap, #prefix "realloc")                    \
	X(prefix##strndup, COPY_STRING, heap, #prefix "realloc")                   \
	X(prefix##realpath, COPY_STRING, heap "-b", #prefix "realloc")

#define MIMALLOC_ALIGNED(X, name, kind, arguments)                                 \
	X(name, kind, arguments, "")                                               \
	X(name##_aligned, kind, arguments "a", "")                                 \
	X(name##_aligned_at, kind, arguments "a", "")

/* clang-format on */
