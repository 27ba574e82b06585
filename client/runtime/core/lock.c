#include "client/runtime/core/lock.h"

#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "client/runtime/arch/cpu.h"
#include "client/runtime/core/sandbox.h"

#define SPINS 200
#define NAP_NS 50000

void lock_back_off(unsigned tries)
{
	KEEP_ERRNO;

	/* libc's nanosleep would act on a cancel. */
	if (tries % SPINS || !sandbox_allows(NEED_SLEEP))
		cpu_relax();
	else
		syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = NAP_NS}, NULL);
}

COLD void lock_wait(struct lock *lock)
{
	for (unsigned tries = 1;; lock_back_off(tries++)) {
		const struct thread_state *holder = lock->holder;

		if ((!holder || holder == this_process.interrupted || this_process.is_stray) &&
		    atomic_compare_exchange_strong(&lock->holder, &holder, &this_thread))
			return;
	}
}
