/* Allocates at 512 of its 8,192 stacks. Each run takes other ones. */
#include <stdlib.h>
#include <unistd.h>

static void level0(unsigned path)
{
	volatile char *block = malloc(16 + path % 512);

	*block = 1;
	free((void *)block);
}

/* Two calls, which stay apart without optimization. */
#define LEVEL(number, below)                     \
	static void level##number(unsigned path) \
	{                                        \
		if (path >> (below)&1) {         \
			level##below(path);      \
			return;                  \
		}                                \
		level##below(path);              \
	}

LEVEL(1, 0)
LEVEL(2, 1)
LEVEL(3, 2)
LEVEL(4, 3)
LEVEL(5, 4)
LEVEL(6, 5)
LEVEL(7, 6)
LEVEL(8, 7)
LEVEL(9, 8)
LEVEL(10, 9)
LEVEL(11, 10)
LEVEL(12, 11)
LEVEL(13, 12)

int main(void)
{
	unsigned first = (unsigned)getpid() * 7919, step = 2 * (unsigned)getpid() + 1;

	for (unsigned i = 0; i < 512; i++)
		level13((first + i * step) % 8192);
	return 0;
}
