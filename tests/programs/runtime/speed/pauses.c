/*
 * pauses self|other|none: holds 5 million blocks, and prints the longest pause of a thread in ms.
 * That thread reports by itself; or it allocates while another reports, or while none does.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <time.h>

#include "../scenario.h"

#define BLOCKS 5000000

static void *blocks[BLOCKS];
static int (*dump)(void);
static _Atomic int done;

static double now_ms(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

static long preemptions(void)
{
	struct rusage usage;

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nivcsw;
}

static void *report(void *reports)
{
	if (reports)
		dump();
	else
		usleep(500000);
	done = 1;
	return NULL;
}

/* A step in which the scheduler gave the processor to somebody else is left out. */
static double longest_step(void)
{
	double longest = 0, last = now_ms();
	long seen = preemptions();

	for (size_t i = 0; !done; i = (i + 7919) % BLOCKS) {
		long now_seen;
		double now;

		free(blocks[i]);
		blocks[i] = used(malloc(32));
		now = now_ms();
		now_seen = preemptions();
		if (now_seen == seen && now - last > longest)
			longest = now - last;
		seen = now_seen;
		last = now_ms();
	}
	return longest;
}

int main(int count, char **given)
{
	pthread_t reporter;
	double ms;

	REQUIRE(count == 2 && (dump = dlsym(RTLD_DEFAULT, "__memprof_profile_dump")));
	for (size_t i = 0; i < BLOCKS; i++)
		blocks[i] = used(malloc(32));
	if (strcmp(given[1], "self") == 0) {
		ms = now_ms();
		dump();
		ms = now_ms() - ms;
	} else {
		REQUIRE(pthread_create(&reporter, NULL, report,
				       strcmp(given[1], "none") ? given : NULL) == 0);
		ms = longest_step();
	}
	dprintf(1, "%f\n", ms);
	/* Spares the wait for a last report. */
	raise(SIGKILL);
}
