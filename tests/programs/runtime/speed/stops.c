/* Spins. For each byte of input, it prints its longest gap between two readings of the clock, in
 * ns. */
#include <poll.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static long now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

int main(void)
{
	char byte;

	dprintf(1, "ready\n");
	for (long longest = 0, last = now_ns();;) {
		int has_input = poll(&(struct pollfd){0, POLLIN, 0}, 1, 0);
		long now = now_ns();

		longest = now - last > longest ? now - last : longest;
		last = now;
		for (volatile int i = 0; i < 10000; i++)
			continue;
		if (has_input <= 0)
			continue;
		if (read(0, &byte, 1) != 1)
			return 0;
		dprintf(1, "%ld\n", longest);
		longest = 0;
	}
}
