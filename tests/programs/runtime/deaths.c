/* Programs that die at any moment. Each keeps its own count in a file, which outlasts it. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "scenario.h"

#define KEPT 64

struct own_count {
	_Atomic uint64_t allocated, freed;
};

static struct own_count *own;

static void open_count(void)
{
	int fd = open(arguments[0], O_RDWR | O_CREAT | O_TRUNC, 0644);

	REQUIRE(ftruncate(fd, sizeof *own) == 0);
	own = mmap(NULL, sizeof *own, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	REQUIRE(own != MAP_FAILED && close(fd) == 0);
}

static SITE void *make_counted(size_t size)
{
	void *block = used(malloc(size));

	own->allocated++;
	return block;
}

/* Each path is a stack of its own, so that the table keeps growing. */
static SITE void *by_path(unsigned path)
{
	if (path <= 1)
		return used(make_counted(100));
	if (path % 2)
		return used(by_path(path / 2));
	return (char *)used(by_path(path / 2)) + opaque(0);
}

static void *churn(void *unused UNUSED)
{
	void *kept[KEPT] = {0};

	for (unsigned i = 0;; i++) {
		if (kept[i % KEPT]) {
			free(kept[i % KEPT]);
			own->freed++;
		}
		kept[i % KEPT] = by_path(i % 8 ? 1 : i / 256 % 64);
	}
	return NULL;
}

static void steady(void)
{
	open_count();
	dprintf(1, "running\n");
	churn(NULL);
}

static void steady_threads(void)
{
	open_count();
	REQUIRE(pthread_create(&(pthread_t){0}, NULL, churn, NULL) == 0);
	dprintf(1, "running\n");
	churn(NULL);
}

static void hog(void)
{
	open_count();
	for (int i = 0; i < 4096; i++)
		memset(make_counted(64 << 10), 1, 64 << 10);
}

/* One block at each of that many stacks. */
static void spread(void)
{
	unsigned count = (unsigned)strtoul(arguments[1], NULL, 10);

	open_count();
	for (unsigned path = 0; path < count; path++)
		by_path(1U << 20 | path);
}

/* Makes 100 blocks for each byte of its input, and then ends as that byte says. */
static void obey(void)
{
	char order;

	open_count();
	for (dprintf(1, "done\n"); read(0, &order, 1) == 1; dprintf(1, "done\n")) {
		for (int i = 0; i < 100; i++)
			by_path(1 + (unsigned)i % 3);
		if (order == 'f')
			REQUIRE(execl("/dev/null", "null", NULL) < 0 && errno == EACCES);
		else if (order == 'e')
			execle("/bin/true", "true", NULL, (char *[]){NULL});
		else if (order == 'r')
			syscall(SYS_execve, "/bin/cat", (char *[]){"cat", NULL}, (char *[]){NULL});
		else if (order == 'x')
			syscall(SYS_exit, 7);
		else if (order == 'a')
			abort();
	}
}

MAIN_OF(SCENARIO(steady), SCENARIO(steady_threads), SCENARIO(hog), SCENARIO(spread), SCENARIO(obey))
