/* Loads blocks, and then forks in the ways that servers do. */
#define _GNU_SOURCE
#include <signal.h>
#include <sys/wait.h>

#include "scenario.h"

#define BLOCK_BYTES ((size_t)16 << 20)

static void *blocks[10];

static SITE void load(size_t first, size_t count)
{
	for (size_t i = first; i < first + count; i++)
		blocks[i] = used(malloc(BLOCK_BYTES));
}

static SITE void load_more(void)
{
	used(malloc(BLOCK_BYTES));
}

static void stay(void)
{
	dprintf(1, "%d\n", getpid());
	for (;;)
		pause();
}

/* The first child keeps all ten blocks. The second frees four and resizes one. */
static void family(void)
{
	load(0, 10);
	if (!fork())
		stay();
	reach("");
	if (!fork()) {
		for (size_t i = 0; i < 4; i++)
			free(blocks[i]);
		REQUIRE(used(realloc(blocks[4], opaque(2 * BLOCK_BYTES))));
		stay();
	}
	reach("");
}

/* The middle process adds a block, and leaves while the first still runs. */
static void generations(void)
{
	load(0, 10);
	if (!fork()) {
		load_more();
		if (!fork()) {
			setsid();
			stay();
		}
		_exit(0);
	}
	wait(NULL);
	reach("");
}

static void daemonize(void)
{
	load(0, 10);
	REQUIRE(daemon(1, 1) == 0);
	stay();
}

static void fork_twice(void)
{
	load(0, 10);
	if (fork())
		return;
	if (!fork())
		stay();
}

static void brief_children(void)
{
	load(0, 10);
	for (int i = 0; i < 20; i++) {
		if (!fork()) {
			if (i % 2)
				execle("/bin/true", "true", NULL, (char *[]){NULL});
			free(blocks[0]);
			_exit(0);
		}
		wait(NULL);
	}
}

MAIN_OF(SCENARIO(family), SCENARIO(generations), SCENARIO(daemonize), SCENARIO(fork_twice),
	SCENARIO(brief_children))
