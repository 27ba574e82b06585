/* Heaps whose profiles are known. */
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <time.h>

#include "scenario.h"

#define THREADS 8

static void *held[1000];

static SITE void *make_held(void)
{
	return used(malloc(100));
}

static SITE void *make_passing(size_t size)
{
	return used(malloc(size));
}

static void fill(void)
{
	for (size_t i = 0; i < opaque(COUNT_OF(held)); i++)
		held[i] = make_held();
}

static void churn(size_t count, size_t size)
{
	while (opaque(count--))
		free(make_passing(size));
}

static void report_now(void)
{
	int (*dump)(void) = (int (*)(void))dlsym(RTLD_DEFAULT, "__memprof_profile_dump");

	REQUIRE(dump && dump() == 0);
}

static void hold(void)
{
	fill();
	reach("holding");
	for (size_t i = 0; i < 400; i++)
		free(held[i]);
	reach("freed 400");
}

static void hold_and_report(void)
{
	fill();
	report_now();
	reach("reported");
}

/* 500 blocks of 64 bytes for each byte of input. */
static void step(void)
{
	char byte;

	fill();
	while (read(0, &byte, 1) == 1) {
		churn(500, 64);
		dprintf(1, "done\n");
	}
}

/* One site, whose bytes are in few blocks and whose blocks have few of the bytes. */
static void mix(void)
{
	for (size_t i = 0; i < opaque(40020); i++)
		free(make_passing(i % 2001 ? 16 : 1 << 20));
}

static void huge(void)
{
	free(make_passing((size_t)5 << 30));
}

static void live_a_while(void)
{
	void *block = make_held();

	nanosleep(&(struct timespec){.tv_nsec = 50000000}, NULL);
	free(block);
}

static SITE void descend(long depth)
{
	if (depth)
		descend(depth - 1);
	else
		free(make_held());
	opaque(0);
}

static void recurse(void)
{
	for (size_t i = 0; i < opaque(3); i++)
		descend(strtol(arguments[0], NULL, 10));
}

static SITE void turn_right(unsigned path, int depth);

static SITE void turn_left(unsigned path, int depth)
{
	if (!depth)
		free(make_passing(path + 1));
	else
		(path >> (depth - 1) & 1 ? turn_right : turn_left)(path, depth - 1);
	opaque(0);
}

static SITE void turn_right(unsigned path, int depth)
{
	turn_left(path, depth);
	opaque(1);
}

/* 2 ^ DEPTH stacks with the same top, each with a size of its own, three times over. */
static void branch(void)
{
	int depth = (int)strtol(arguments[0], NULL, 10);

	for (unsigned i = 0; i < opaque(3U << depth); i++)
		turn_left(i % (1U << depth), depth);
}

/* Reports of 512 stacks, until there would be 25 MiB of them. */
static void flood(void)
{
	for (size_t i = 0; i < opaque(1500); i++) {
		for (unsigned path = 0; path < opaque(512); path++)
			turn_left(path, 9);
		report_now();
	}
	reach("flooded");
}

static SITE int compare(const void *left, const void *right)
{
	free(make_held());
	return *(const int *)left - *(const int *)right;
}

static SITE void handle(int signal_number UNUSED)
{
	free(make_passing(7));
	opaque(0);
}

static SITE void call_back(void)
{
	int numbers[] = {2, 1};

	qsort(used(numbers), 2, sizeof numbers[0], compare);
	signal(SIGUSR1, handle);
	raise(SIGUSR1);
	opaque(0);
}

static void fork_four(void)
{
	int status;

	fill();
	for (size_t child = 0; child < opaque(4); child++) {
		if (fork())
			continue;
		for (size_t i = 0; i < 100; i++)
			free(held[i]);
		REQUIRE(realloc(held[100], 0) == NULL && malloc_usable_size(held[101]) >= 100);
		churn(10, 64);
		exit(0);
	}
	while (wait(&status) > 0)
		REQUIRE(status == 0);
}

static _Atomic(void *) mailboxes[64];
static pthread_barrier_t round_starts;
static size_t rounds;

static void *exchange(void *number)
{
	for (size_t round = 0; round < rounds; round++) {
		pthread_barrier_wait(&round_starts);
		for (size_t i = 0; i < opaque(100); i++)
			free(atomic_exchange(&mailboxes[((size_t)number + i) % COUNT_OF(mailboxes)],
					     make_passing(1 + i * 10)));
	}
	return NULL;
}

/* In each round, every thread makes 100 blocks and frees others' while a report is made. */
static void cross_free(void)
{
	pthread_t threads[THREADS];

	rounds = strtoul(arguments[0], NULL, 10);
	pthread_barrier_init(&round_starts, NULL, THREADS + 1);
	for (size_t i = 0; i < THREADS; i++)
		REQUIRE(pthread_create(&threads[i], NULL, exchange, (void *)i) == 0);
	for (size_t round = 0; round < rounds; round++) {
		pthread_barrier_wait(&round_starts);
		report_now();
	}
	for (size_t i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

static void *count_calls(void *unused UNUSED)
{
	churn(10, 1000);
	free(used(realloc(make_passing(3000), 6000)));
	churn(1, 200000);
	return make_held();
}

/* Threads that end one after the other, each leaving one block. */
static void pass_threads(void)
{
	for (long left = strtol(arguments[0], NULL, 10); left; left--) {
		pthread_t thread;

		REQUIRE(pthread_create(&thread, NULL, count_calls, NULL) == 0);
		pthread_join(thread, NULL);
	}
	if (arguments[1])
		((void (*)(void))dlsym(RTLD_DEFAULT, "__memprof_print_accumulated_stats"))();
}

static void release_large(void)
{
	for (size_t i = 0; i < 64; i++)
		held[i] = used(memset(used(malloc(2 << 20)), 1, 2 << 20));
	for (size_t i = 0; i < 64; i++)
		free(held[i]);
}

static void free_twice(void)
{
	void *block = make_held();

	free(used(block));
	free(used(block));
}

MAIN_OF(SCENARIO(hold), SCENARIO(hold_and_report), SCENARIO(step), SCENARIO(mix), SCENARIO(huge),
	SCENARIO(live_a_while), SCENARIO(recurse), SCENARIO(branch), SCENARIO(call_back),
	SCENARIO(fork_four), SCENARIO(cross_free), SCENARIO(pass_threads), SCENARIO(release_large),
	SCENARIO(free_twice), SCENARIO(flood))
