#include "client/runtime/counting/counters.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "client/runtime/core/runtime.h"
#include "client/runtime/core/sandbox.h"

#define ZEROED_BY_KERNEL_BYTES ((size_t)256 << 10)

/* libc's _FORTIFY_SOURCE variants are as fast as memmove and memset, and are not interposed. */
void *libc_move(void *to, const void *from, size_t size, size_t room) __asm__("__memmove_chk");
void *libc_fill(void *start, int byte, size_t size, size_t room) __asm__("__memset_chk");

extern char **__libc_stack_end;

uintptr_t __memprof_shadow_memory_dynamic_address;
uint64_t *__memprofd_line_counters;
bool __memprofd_counts_words;

/* Kernels for arm64 give it from 39 to 48 bits, and put the main thread's stack near its top. */
static size_t address_space_bytes(void)
{
	return (size_t)1 << (CPU_ADDRESS_BITS == 47
				     ? 47
				     : 64 - __builtin_clzl((uintptr_t)__libc_stack_end));
}

COLD void counters_map(void)
{
	KEEP_ERRNO;
	uintptr_t none = 0;
	void *counters;

	if (__memprof_shadow_memory_dynamic_address)
		return;
	if (!(counters = runtime_map_sparse(address_space_bytes() / WORD_BYTES))) {
		runtime_warn(
			"cannot reserve an eighth of the address space for the access counters: %s\n"
			"hint: a build with -fmemory-profile needs 'ulimit -v unlimited', and "
			"vm.overcommit_memory other than 2",
			strerrordesc_np(errno));
		syscall(SYS_exit_group, 1);
	}
	if (!__atomic_compare_exchange_n(&__memprof_shadow_memory_dynamic_address, &none,
					 (uintptr_t)counters, false, __ATOMIC_SEQ_CST,
					 __ATOMIC_SEQ_CST))
		munmap(counters, address_space_bytes() / WORD_BYTES);
}

void *uncounted_move(void *to, const void *from, size_t size)
{
	return libc_move(to, from, size, size);
}

void *uncounted_fill(void *start, int byte, size_t size)
{
	return libc_fill(start, byte, size, size);
}

static NOINLINE void zero_by_kernel(char *start, size_t size)
{
	KEEP_ERRNO;
	size_t head = -(uintptr_t)start % PAGE_BYTES;
	size_t whole = (size - head) & ~(PAGE_BYTES - 1);

	if (!sandbox_allows(NEED_ADVICE) || madvise(start + head, whole, MADV_DONTNEED) < 0)
		whole = 0;
	uncounted_fill(start, 0, head);
	uncounted_fill(start + head + whole, 0, size - head - whole);
}

void uncounted_zero(void *start, size_t size)
{
	if (LIKELY(size < ZEROED_BY_KERNEL_BYTES))
		uncounted_fill(start, 0, size);
	else
		zero_by_kernel(start, size);
}

uint64_t counters_sum_words(const void *block, size_t size)
{
	const uint8_t *counters = word_counter(block);
	uint64_t sum = 0;

	for (size_t i = 0; i * WORD_BYTES < size; i++)
		sum += counters[i];
	return sum;
}
