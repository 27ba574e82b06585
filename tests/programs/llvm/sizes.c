/* Allocates 10, 100 and 1,000 bytes at one site, and touches each byte once. */
#include <stdlib.h>

void __memprof_profile_dump(void) __attribute__((weak)); /* NOLINT: LLVM's name */

__attribute__((noinline)) static char *make_buffer(size_t size)
{
	return malloc(size);
}

/* Each argument is a dump on the way. */
int main(int argc, char **argv)
{
	(void)argv;
	for (int round = 0; round < argc; round++) {
#pragma clang loop unroll(disable)
		for (volatile size_t size = 10; size <= 1000; size *= 10) {
			volatile char *buffer = make_buffer(size);

			for (size_t i = 0; i < size; i++)
				buffer[i] = 1;
			free((void *)buffer);
		}
		if (round + 1 < argc)
			__memprof_profile_dump();
	}
	return 0;
}
