/* A service that holds 1,000 blocks of 4 KiB from one function, until it is stopped. */
#include <stdlib.h>
#include <unistd.h>

void *volatile held[1000];

__attribute__((noinline)) static void fill_cache(void)
{
	for (int i = 0; i < 1000; i++)
		held[i] = malloc(4096);
}

int main(int argc, char **argv)
{
	(void)argv;
	fill_cache();
	if (argc == 1)
		pause();
	return 0;
}
