/* Maps, unmaps and protects pages in every way, and from awkward places. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "scenario.h"

#define PAGE ((size_t)4096)
#define WRITABLE (PROT_READ | PROT_WRITE)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)
#define MODEL_PAGES 2048

static inline __attribute__((always_inline)) char *map(void *at, size_t size, int protection,
						       int flags)
{
	char *start = mmap(at, size, protection, flags, -1, 0);

	REQUIRE(start != MAP_FAILED);
	return used(start);
}

#define MAPPER(name)                                               \
	static SITE char *name(size_t size)                        \
	{                                                          \
		return used(map(NULL, size, WRITABLE, ANONYMOUS)); \
	}

MAPPER(map_kept)
MAPPER(map_passing)
MAPPER(map_trimmed)
MAPPER(map_small)
MAPPER(map_covered)
MAPPER(map_guarded)

static SITE char *grow(char *start, size_t size, size_t new_size)
{
	return used(mremap(start, size, new_size, MREMAP_MAYMOVE));
}

static SITE void cover(char *start, size_t size)
{
	map(start, size, WRITABLE, ANONYMOUS | MAP_FIXED);
}

static SITE void commit(char *start, size_t size)
{
	REQUIRE(mprotect(start, size, WRITABLE) == 0);
}

static SITE void allocate(size_t size)
{
	used(malloc(size));
}

static void every_way(void)
{
	int fd = open("/proc/self/exe", O_RDONLY);
	char *start;

	start = map_kept(10 * PAGE - 100);
	REQUIRE(munmap(start + 1, PAGE) < 0 && errno == EINVAL);
	REQUIRE(mmap(NULL, 0, WRITABLE, ANONYMOUS, -1, 0) == MAP_FAILED && errno == EINVAL);
	errno = ENOTTY;
	munmap(map_passing(7 * PAGE), 7 * PAGE);
	REQUIRE(errno == ENOTTY);
	start = map_trimmed(20 * PAGE);
	munmap(start, PAGE);
	munmap(start + 5 * PAGE, 2 * PAGE - 1);
	munmap(start + 16 * PAGE, 4 * PAGE);
	grow(map_small(2 * PAGE), 2 * PAGE, 300 * PAGE);
	start = map_covered(30 * PAGE);
	cover(start + 10 * PAGE, 4 * PAGE);
	REQUIRE(mmap(start, PAGE, WRITABLE, MAP_PRIVATE | MAP_FIXED, fd, 0) == start);
	commit(start, PAGE);
	start = map(NULL, 1000 * PAGE, PROT_NONE, ANONYMOUS);
	commit(start + 100 * PAGE, 50 * PAGE);
	commit(start + 90 * PAGE, 70 * PAGE);
	mprotect(map_guarded(8 * PAGE), PAGE, PROT_NONE);
	allocate(64 << 20);
	reach("mapped");
}

static void leak(void)
{
	for (int i = 0; i < 60; i++) {
		map_kept(256 * PAGE);
		allocate(16 * PAGE);
		usleep(100000);
	}
}

/* Changes a region at random, and prints how many of its bytes are writable in the end. */
static void *change_at_random(void *seed)
{
	char *region = map(NULL, MODEL_PAGES * PAGE, PROT_NONE, ANONYMOUS),
	     writable[MODEL_PAGES] = {0};
	unsigned state = (unsigned)(size_t)seed;
	size_t pages = 0;

	for (int i = 0; i < 5000; i++) {
		size_t count = 1 + rand_r(&state) % 20,
		       first = rand_r(&state) % (MODEL_PAGES - count);
		int protection = rand_r(&state) % 2 ? WRITABLE : PROT_READ;

		if (rand_r(&state) % 2)
			map(region + first * PAGE, count * PAGE, protection, ANONYMOUS | MAP_FIXED);
		else
			REQUIRE(mprotect(region + first * PAGE, count * PAGE, protection) == 0);
		memset(writable + first, protection == WRITABLE, count);
		/* The threads take turns at the same addresses here. */
		munmap(grow(map_passing(PAGE), PAGE, 2 * PAGE), 2 * PAGE);
	}
	for (size_t i = 0; i < MODEL_PAGES; i++)
		pages += writable[i];
	dprintf(1, "%zu\n", pages * PAGE);
	return NULL;
}

static void threads(void)
{
	pthread_t all[4];

	for (size_t i = 0; i < COUNT_OF(all); i++)
		REQUIRE(pthread_create(&all[i], NULL, change_at_random, (void *)i) == 0);
	for (size_t i = 0; i < COUNT_OF(all); i++)
		pthread_join(all[i], NULL);
}

static volatile int signals;

static void map_in_handler(int number UNUSED)
{
	munmap(map_passing(PAGE), PAGE);
	signals++;
}

static void handlers(void)
{
	signal(SIGALRM, map_in_handler);
	setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
	while (signals < 1000) {
		munmap(map_small(PAGE), PAGE);
		free(used(malloc(100)));
	}
	signal(SIGALRM, SIG_IGN);
	map_kept(PAGE);
}

static void after_vfork(void)
{
	int status;

	map_kept(PAGE);
	if (!vfork()) {
		/* NOLINTNEXTLINE(clang-analyzer-unix.Vfork): programs do it all the same */
		munmap(map_passing(PAGE), PAGE);
		_exit(0);
	}
	REQUIRE(wait(&status) > 0 && status == 0);
}

#define ALLOW(call)                                            \
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), \
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

static void confined(void)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		ALLOW(mmap),
		ALLOW(munmap),
		ALLOW(exit_group),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
	};

	REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		      &(struct sock_fprog){COUNT_OF(filter), filter}) == 0);
	munmap(map_passing(PAGE), PAGE);
	map_kept(PAGE);
}

MAIN_OF(SCENARIO(every_way), SCENARIO(leak), SCENARIO(threads), SCENARIO(handlers),
	SCENARIO(after_vfork), SCENARIO(confined))
