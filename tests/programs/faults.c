/*
 * Preloaded into the daemon, to move its clocks and fail its writes and allocations. The test
 * changes `struct faults` in the file that FAULTS names, while the daemon runs.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* Lets `pass` calls succeed, then makes `fail` calls fail. */
struct countdown {
	_Atomic int64_t pass, fail, error;
};

struct faults {
	_Atomic int64_t wall_seconds, boot_seconds;
	struct countdown writes, allocations;
};

static struct faults none, *faults = &none;

__attribute__((constructor)) static void map_faults(void)
{
	const char *path = getenv("FAULTS");
	int fd = path ? open(path, O_RDWR) : -1;

	/* The daemon's children are spared. */
	unsetenv("FAULTS");
	if (fd < 0)
		return;
	faults = mmap(NULL, sizeof *faults, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	close(fd);
}

static bool fails(struct countdown *countdown)
{
	if (countdown->fail <= 0 || countdown->pass-- > 0 || countdown->fail-- <= 0)
		return false;
	errno = (int)countdown->error;
	return true;
}

#define NEXT(name)                                      \
	({                                              \
		static __typeof__(&name) _Atomic next;  \
		if (!next)                              \
			next = dlsym(RTLD_NEXT, #name); \
		(__typeof__(&name))next;                \
	})

int clock_gettime(clockid_t clock, struct timespec *now)
{
	int rc = NEXT(clock_gettime)(clock, now);

	if (clock == CLOCK_REALTIME)
		now->tv_sec += faults->wall_seconds;
	else if (clock == CLOCK_BOOTTIME)
		now->tv_sec += faults->boot_seconds;
	return rc;
}

ssize_t pwrite64(int fd, const void *bytes, size_t size, off64_t offset)
{
	return fails(&faults->writes) ? -1 : NEXT(pwrite64)(fd, bytes, size, offset);
}

int fdatasync(int fd)
{
	return fails(&faults->writes) ? -1 : NEXT(fdatasync)(fd);
}

#ifdef FAIL_ALLOCATIONS
void *malloc(size_t size)
{
	return fails(&faults->allocations) ? NULL : NEXT(malloc)(size);
}

void *calloc(size_t count, size_t size)
{
	return fails(&faults->allocations) ? NULL : NEXT(calloc)(count, size);
}

void *realloc(void *block, size_t size)
{
	return fails(&faults->allocations) ? NULL : NEXT(realloc)(block, size);
}
#endif
