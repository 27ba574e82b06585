/* The child's start: it limits itself, does one job, and answers on standard output. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "daemon/symbols/child.h"

#define LOW_PRIORITY 5

static void limit_self(rlim_t memory)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	prctl(PR_SET_NAME, CHILD_NAME);
	setpriority(PRIO_PROCESS, 0, LOW_PRIORITY);
	setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
	(void)memory; /* a sanitizer's shadow memory would exceed the limit */
#else
	setrlimit(RLIMIT_DATA, &(struct rlimit){memory, memory});
#endif
}

int child_main(int argc, char **argv)
{
	struct buf out = {0};
	bool whole;

	if (argc < CHILD_ARG_REST)
		return 2;
	limit_self(strtoull(argv[CHILD_ARG_MEMORY], NULL, 10));
	whole = strcmp(argv[CHILD_ARG_JOB], JOB_FETCH) == 0 ? child_fetch(argc, argv, &out)
							    : child_look_up(argc, argv, &out);
	whole = whole && !out.failed && fwrite(out.data, 1, out.size, stdout) == out.size &&
		fflush(stdout) == 0;
	buf_free(&out);
	return !whole;
}
