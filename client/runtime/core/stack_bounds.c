/*
 * A thread's own stack is known from glibc's record of the thread, without a system call. On any
 * other stack the kernel is asked about each page, anew for each walk, as it may have been
 * unmapped.
 */
#include "client/runtime/core/stack_bounds.h"

#include <pthread.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "client/runtime/arch/stack.h"
#include "client/runtime/core/sandbox.h"

/* The struct is larger than this on both architectures. */
#define SEARCHED_WORDS 224
/* The kernel maps nothing else within 128 MiB of the main thread's stack. */
#define LARGEST_MAIN_STACK ((size_t)64 << 20)

extern char **__libc_stack_end;

/* Where glibc's struct pthread has `stackblock_size`, which follows `stackblock`. 0 if unknown. */
static size_t size_index;
static size_t main_stack_bytes;

/* Whether these are the start and size of a stack that has the thread's struct at its top. */
static bool is_stack_of(uintptr_t thread, uintptr_t start, uintptr_t size)
{
	return start % SMALLEST_PAGE_BYTES == 0 && start &&
	       start < (uintptr_t)__builtin_frame_address(0) &&
	       start + size - thread <= LARGEST_PAGE_BYTES;
}

/* The struct is private, but that field holds a known value. */
void stack_bounds_init(void)
{
	const uintptr_t *thread = (const uintptr_t *)pthread_self();
	bool is_main = gettid() == getpid();
	struct rlimit limit;

	for (size_t i = 1; !size_index && i < SEARCHED_WORDS; i++)
		if (is_main ? thread[i] == (uintptr_t)__libc_stack_end && !thread[i - 1]
			    : is_stack_of((uintptr_t)thread, thread[i - 1], thread[i]))
			size_index = i;
	if (getrlimit(RLIMIT_STACK, &limit) == 0)
		main_stack_bytes = MIN(limit.rlim_cur, LARGEST_MAIN_STACK);
}

/* Where this thread's own stack may lie. Its lowest pages are guards, or not mapped yet. */
static struct readable own_stack(void)
{
	const uintptr_t *thread = (const uintptr_t *)pthread_self();
	uintptr_t start, size;

	if (!size_index)
		return (struct readable){0};
	start = thread[size_index - 1];
	size = thread[size_index];
	if (!start && size == (uintptr_t)__libc_stack_end)
		return (struct readable){size - main_stack_bytes,
					 roundup(size, SMALLEST_PAGE_BYTES)};
	/* Any other thread has the struct at the top of its stack. */
	return (uintptr_t)thread - start < size ? (struct readable){start, (uintptr_t)thread}
						: (struct readable){0};
}

NOINLINE struct readable stack_bounds_find(uintptr_t frame)
{
	struct readable own = own_stack();

	if (frame < own.low || frame >= own.high)
		return (struct readable){frame, roundup(frame + 16, SMALLEST_PAGE_BYTES)};
	this_thread.stack_low = frame & ~(SMALLEST_PAGE_BYTES - 1);
	this_thread.stack_high = own.high;
	return (struct readable){frame, own.high};
}

/* The kernel reads the new mask, and may fault, before it looks at the invalid first argument. */
bool memory_is_readable(uintptr_t address)
{
	return sandbox_allows(NEED_STACK_PROBE) && address &&
	       raw_system_call(SYS_rt_sigprocmask, ~0, (long)address, 0, 8, 0, 0) == -EINVAL;
}

NOINLINE bool stack_bounds_move(struct readable *known, uintptr_t address)
{
	uintptr_t page = address & ~(SMALLEST_PAGE_BYTES - 1);

	if (address >= this_thread.stack_low && address < this_thread.stack_high)
		*known = (struct readable){this_thread.stack_low, this_thread.stack_high};
	else if (memory_is_readable(page))
		*known = (struct readable){page == known->high ? known->low : page,
					   page + SMALLEST_PAGE_BYTES};
	else
		return false;
	return true;
}
