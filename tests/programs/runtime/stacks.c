/* Allocations on stacks that are hard to walk. */
#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>

#include "scenario.h"

#define STACK_BYTES (256 << 10)

static SITE void make_marked(void)
{
	free(used(malloc(1000)));
}

/* gcc finds this frame's caller through a DWARF expression. */
static SITE void realigned(void)
{
	_Alignas(64) char wide[64];
	char variable[opaque(100)];

	used(wide);
	used(variable);
	make_marked();
	used(variable);
}

static SITE void handle(int number UNUSED)
{
	realigned();
	used(NULL);
}

static SITE void *raise_signal(void *unused UNUSED)
{
	stack_t other = {.ss_sp = used(malloc(STACK_BYTES)), .ss_size = STACK_BYTES};

	REQUIRE(sigaltstack(&other, NULL) == 0);
	sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle, .sa_flags = SA_ONSTACK}, NULL);
	raise(SIGUSR1);
	return used(NULL);
}

static void signal_stack(void)
{
	pthread_t thread;

	raise_signal(NULL);
	pthread_create(&thread, NULL, raise_signal, NULL);
	pthread_join(thread, NULL);
}

static SITE void coroutine(void)
{
	char large[20000];

	used(large);
	make_marked();
	used(large);
}

static void switch_context(void)
{
	ucontext_t here, there;

	getcontext(&there);
	there.uc_stack = (stack_t){.ss_sp = used(malloc(STACK_BYTES)), .ss_size = STACK_BYTES};
	there.uc_link = &here;
	makecontext(&there, coroutine, 0);
	swapcontext(&here, &there);
}

static ucontext_t outside;
static void (*volatile inner)(void);

static SITE void never_return(void)
{
	inner();
	setcontext(&outside);
}

/*
 * Coroutines whose first frame "returns" to random words: addresses in libc's code, on the stack,
 * in the unreadable pages above it, and anywhere. Those pages were readable for an earlier
 * coroutine.
 */
static void garbage(void)
{
	char *pages = mmap(NULL, STACK_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	srandom(1);
	for (volatile int round = 0; round < 3000; round++) {
		size_t size = STACK_BYTES - 4096 * (1 + (size_t)random() % 8);
		uintptr_t *top = (uintptr_t *)(pages + size), *sp = top - 1 - random() % 32 * 2;
		volatile bool has_run = false;

		mprotect(pages, STACK_BYTES, PROT_NONE);
		mprotect(pages, size, PROT_READ | PROT_WRITE);
		for (uintptr_t *word = top - 64; word < top; word++) {
			uintptr_t choices[] = {(uintptr_t)abort + random() % 1000000,
					       (uintptr_t)realigned + random() % 100,
					       (uintptr_t)(top - 64 + random() % 4000),
					       (uintptr_t)random() * (uintptr_t)random()};

			*word = choices[random() % COUNT_OF(choices)];
		}
		inner = round % 2 ? realigned : make_marked;
		getcontext(&outside);
		if (has_run)
			continue;
		has_run = true;
#ifdef __x86_64__
		__asm__ volatile("mov %0, %%rsp; mov %2, %%rbp; jmp *%1"
				 :
				 : "a"(sp), "c"(never_return), "d"(top[-2]));
#else
		__asm__ volatile("mov sp, %0; mov x29, %2; mov x30, %3; br %1"
				 :
				 : "r"(sp - 1), "r"(never_return), "r"(top[-2]), "r"(*sp)
				 : "x30");
#endif
	}
}

static int do_nothing(struct dl_phdr_info *info UNUSED, size_t size UNUSED, void *unused UNUSED)
{
	return 0;
}

static void *walk_modules(void *unused UNUSED)
{
	for (;;)
		dl_iterate_phdr(do_nothing, NULL);
}

/* Most of these children inherit the loader's lock from a thread that they do not have. */
static void fork_while_walking(void)
{
	pthread_t thread;
	int status;

	pthread_create(&thread, NULL, walk_modules, NULL);
	for (int i = 0; i < 20; i++) {
		if (!fork()) {
			alarm(60);
			realigned();
			_exit(0);
		}
		REQUIRE(wait(&status) > 0 && status == 0);
	}
}

static SITE void *descend(void *depth)
{
	char frame[8192];

	if (depth)
		descend((char *)depth - 1);
	else
		make_marked();
	return used(frame);
}

static void deep(void)
{
	pthread_t thread;

	descend((void *)100);
	pthread_create(&thread, NULL, descend, (void *)100);
	pthread_join(thread, NULL);
}

/*
 * The filter kills for the runtime's test of a page: rt_sigprocmask with an invalid first argument.
 */
static void forbid_probes(void)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_rt_sigprocmask, 0, 3),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 16),
		BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, SIG_SETMASK, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = {COUNT_OF(code), code};

	REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
	deep();
	switch_context();
}

MAIN_OF(SCENARIO(forbid_probes), SCENARIO(signal_stack), SCENARIO(switch_context),
	SCENARIO(garbage), SCENARIO(fork_while_walking), SCENARIO(deep))
