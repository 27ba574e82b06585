/* Heaps whose highest point is known. */
#include <pthread.h>
#include <signal.h>

#include "scenario.h"

#define MIB ((size_t)1 << 20)
#define BLOCKS 16384
#define THREADS 4

static void *blocks[BLOCKS];
static pthread_barrier_t all_full;

static SITE void *base(size_t size)
{
	return used(malloc(opaque(size)));
}

static SITE void *burst(size_t size)
{
	return used(malloc(opaque(size + 1) - 1));
}

static SITE void *later(size_t size)
{
	return used(malloc(opaque(size + 2) - 2));
}

/* The highest point is 1 MiB at `base` and 8 MiB and a byte at `burst`, and is over at once. */
static void rise_and_fall(void)
{
	void *first = base(MIB), *large = burst(8 * MIB);

	free(burst(1));
	free(large);
	free(first);
	later(3 * MIB);
}

static void spike(void)
{
	rise_and_fall();
	if (arguments[0])
		raise(SIGKILL);
}

/* Holds 2 MiB throughout, with a spike of as many MiB as each byte of its input says. */
static void on_demand(void)
{
	unsigned char mib;

	base(2 * MIB);
	while (write(1, "ready\n", 6) > 0 && read(0, &mib, 1) == 1)
		free(burst(mib * MIB));
}

static void *fill_and_empty(void *part)
{
	void **own = part;

	for (size_t i = 0; i < BLOCKS / THREADS; i++)
		own[i] = burst(1000);
	pthread_barrier_wait(&all_full);
	for (size_t i = 0; i < BLOCKS / THREADS; i++)
		free(own[i]);
	return NULL;
}

static void *allocate_one(void *unused UNUSED)
{
	return later(3000);
}

/* The short-lived threads each end with bytes that they have not added to the total. */
static void threads(void)
{
	pthread_t all[THREADS];

	for (int i = 0; i < 500; i++) {
		REQUIRE(pthread_create(&all[0], NULL, allocate_one, NULL) == 0);
		REQUIRE(pthread_join(all[0], &blocks[0]) == 0);
		free(blocks[0]);
	}
	pthread_barrier_init(&all_full, NULL, THREADS);
	for (size_t i = 0; i < THREADS; i++)
		REQUIRE(pthread_create(&all[i], NULL, fill_and_empty,
				       blocks + i * (BLOCKS / THREADS)) == 0);
	for (size_t i = 0; i < THREADS; i++)
		pthread_join(all[i], NULL);
}

static void *reuse_after_main(void *unused UNUSED)
{
	free(burst(MIB / 2));
	pthread_barrier_wait(&all_full);
	pthread_barrier_wait(&all_full);
	free(burst(MIB / 2));
	return NULL;
}

/* The peak comes from a thread that allocates no more than it has freed before. */
static void reuse(void)
{
	pthread_t other;

	pthread_barrier_init(&all_full, NULL, 2);
	REQUIRE(pthread_create(&other, NULL, reuse_after_main, NULL) == 0);
	pthread_barrier_wait(&all_full);
	base(MIB / 4);
	pthread_barrier_wait(&all_full);
	pthread_join(other, NULL);
}

/* Holds 16,384 blocks of 1,000 bytes, and replaces them all as often as its argument says. */
static void plateau(void)
{
	for (long i = 0; i < BLOCKS * (1 + strtol(arguments[0], NULL, 10)); i++) {
		free(blocks[i % BLOCKS]);
		blocks[i % BLOCKS] = base(1000);
	}
}

static void failed_exec(void)
{
	void *first = base(MIB);

	execl("/nonexistent", "nonexistent", NULL);
	reach("failed");
	free(first);
	later(3 * MIB);
	execle("/bin/true", "true", NULL, (char *[]){NULL});
}

MAIN_OF(SCENARIO(spike), SCENARIO(on_demand), SCENARIO(threads), SCENARIO(reuse), SCENARIO(plateau),
	SCENARIO(failed_exec))
