/*
 * measure time|steps FILE [NAME=VALUE]... COMMAND...
 * Writes a command's wall and CPU seconds and its peak RSS in KiB to FILE. Or, for programs that
 * valgrind cannot run, the instructions of its main thread between two marks (see rounds.h).
 */
#include <sched.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>

#include "../scenario.h"

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static double seconds(struct timeval time)
{
	return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

/* A step is many times faster when it wakes no other processor. */
static void stay_on_this_cpu(void)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	sched_setaffinity(0, sizeof one, &one);
}

static long count_steps(pid_t child)
{
	long steps = 0;
	int marks = 0, status;

	while (waitpid(child, &status, 0) == child && WIFSTOPPED(status)) {
		if ((marks += WSTOPSIG(status) == SIGURG) == 2)
			break;
		steps += marks;
		ptrace(marks ? PTRACE_SINGLESTEP : PTRACE_CONT, child, 0, 0);
	}
	REQUIRE(marks == 2 && kill(child, SIGKILL) == 0);
	return steps;
}

int main(int count, char **given)
{
	int steps = count > 3 && strcmp(given[1], "steps") == 0, status;
	double start = now();
	struct rusage usage;
	pid_t child;
	FILE *out;

	if (steps)
		stay_on_this_cpu();
	REQUIRE(count > 3 && (child = fork()) >= 0);
	if (!child) {
		for (given += 3; strchr(*given, '='); given++)
			putenv(*given);
		REQUIRE(!steps || ptrace(PTRACE_TRACEME, 0, 0, 0) == 0);
		REQUIRE(execvp(*given, given) == 0);
	}
	if (steps) {
		REQUIRE((out = fopen(given[2], "w")) && fprintf(out, "%ld\n", count_steps(child)));
		return 0;
	}
	REQUIRE(wait4(child, &status, 0, &usage) == child && status == 0);
	start = now() - start;
	REQUIRE((out = fopen(given[2], "w")));
	fprintf(out, "%f %f %ld\n", start, seconds(usage.ru_utime) + seconds(usage.ru_stime),
		usage.ru_maxrss);
}
