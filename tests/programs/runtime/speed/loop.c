/*
 * loop ROUNDS THREADS: in a round, 512 mallocs and frees of 16 to 527 bytes, each at its own stack.
 */
#include <pthread.h>

#include "rounds.h"

#define CONTEXTS 512

#ifndef ALLOCATE
#define ALLOCATE malloc
#define RELEASE free
#endif

static long rounds;

static SITE void allocate(unsigned path)
{
	char *block = used(ALLOCATE(16 + path));

	*(volatile char *)block = 1;
	RELEASE(block);
}

/* Two calls that the optimizer cannot fold into one. */
#define LEVEL(name, bit, next)                      \
	static SITE void name(unsigned path)        \
	{                                           \
		if (path >> (bit)&1) {              \
			__asm__ volatile("# one");  \
			next(path);                 \
			__asm__ volatile("# one");  \
		} else {                            \
			__asm__ volatile("# zero"); \
			next(path);                 \
			__asm__ volatile("# zero"); \
		}                                   \
	}

LEVEL(level0, 0, allocate)
LEVEL(level1, 1, level0)
LEVEL(level2, 2, level1)
LEVEL(level3, 3, level2)
LEVEL(level4, 4, level3)
LEVEL(level5, 5, level4)
LEVEL(level6, 6, level5)
LEVEL(level7, 7, level6)
LEVEL(level8, 8, level7)
/* With these, a stack has 18 frames. */
LEVEL(level9, 9, level8)
LEVEL(level10, 10, level9)
LEVEL(level11, 11, level10)

static SITE void one_round(void)
{
	for (unsigned path = 0; path < opaque(CONTEXTS); path++)
		level11(path);
}

static void *on_thread(void *unused UNUSED)
{
	for (long i = 0; i < rounds; i++)
		one_round();
	return NULL;
}

int main(int count, char **given)
{
	pthread_t second;
	int is_threaded = count > 2 && strcmp(given[2], "2") == 0;

	rounds = strtol(given[1], NULL, 10);
	REQUIRE(!is_threaded || pthread_create(&second, NULL, on_thread, NULL) == 0);
	run_rounds(rounds, one_round);
	REQUIRE(!is_threaded || pthread_join(second, NULL) == 0);
}
