#include "client/runtime/core/pages.h"

#include <string.h>
#include <sys/mman.h>

#include "client/runtime/core/runtime.h"
#include "client/runtime/core/sandbox.h"

#define MAX_WIPED 256
/* A child inherits any further ones, which only wastes its memory. */
#define MAX_ABSENT 1024

struct range {
	_Atomic(void *) start;
	_Atomic size_t size;
};

/* These stay wiped in every generation of children. Only the start-up adds to them. */
static struct range wiped[MAX_WIPED];
static size_t wiped_count;
static bool is_mapped_apart[MAX_WIPED];

static struct WIPED_ON_FORK {
	struct range all[MAX_ABSENT];
} absent;

void runtime_wipe_on_fork(void *start, size_t size)
{
	if (wiped_count < MAX_WIPED)
		wiped[wiped_count++] = (struct range){start, size};
	madvise(start, size, MADV_WIPEONFORK);
}

void *runtime_map_sparse(size_t size)
{
	void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (pages == MAP_FAILED)
		return NULL;
	madvise(pages, size, MADV_DONTDUMP);
	madvise(pages, size, MADV_NOHUGEPAGE);
	if (wiped_count < MAX_WIPED)
		is_mapped_apart[wiped_count] = true;
	runtime_wipe_on_fork(pages, size);
	return pages;
}

bool pages_init(void)
{
	runtime_wipe_on_fork(&absent, sizeof absent);
	return madvise(&this_process, sizeof this_process, MADV_WIPEONFORK) == 0;
}

static void *map(size_t size, int flags)
{
	KEEP_ERRNO;
	void *start = sandbox_allows(NEED_MAP) ? mmap(NULL, size, PROT_READ | PROT_WRITE,
						      MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0)
					       : MAP_FAILED;

	if (start == MAP_FAILED)
		return NULL;
	for (size_t i = 0; i < MAX_ABSENT && sandbox_allows(NEED_ADVICE); i++) {
		void *none = NULL;

		if (absent.all[i].start ||
		    !atomic_compare_exchange_strong(&absent.all[i].start, &none, start))
			continue;
		absent.all[i].size = size;
		madvise(start, size, MADV_DONTFORK);
		if (flags & MAP_NORESERVE) {
			madvise(start, size, MADV_DONTDUMP);
			madvise(start, size, MADV_NOHUGEPAGE);
		}
		break;
	}
	return start;
}

void *pages_map(size_t size)
{
	return map(size, 0);
}

void *pages_map_sparse(size_t size)
{
	return map(size, MAP_NORESERVE);
}

void pages_unmap(void *start, size_t size)
{
	KEEP_ERRNO;

	if (!sandbox_allows(NEED_MAP))
		return;
	for (size_t i = 0; i < MAX_ABSENT; i++) {
		if (absent.all[i].start == start) {
			absent.all[i].size = 0;
			absent.all[i].start = NULL;
			break;
		}
	}
	munmap(start, size);
}

/* Locked pages cannot be dropped. */
static void wipe(void *start, size_t size)
{
	if (madvise(start, size, MADV_DONTNEED) < 0)
		memset(start, 0, size);
}

void pages_release(void)
{
	for (size_t i = 0; i < MAX_ABSENT; i++)
		if (absent.all[i].size)
			munmap(absent.all[i].start, absent.all[i].size);
	while (wiped_count) {
		const struct range *range = &wiped[--wiped_count];

		if (is_mapped_apart[wiped_count])
			munmap(range->start, range->size);
		else
			wipe(range->start, range->size);
		is_mapped_apart[wiped_count] = false;
	}
	wipe(&this_process, sizeof this_process);
}

void pages_pass_on_fork(bool on)
{
	KEEP_ERRNO;

	if (!sandbox_allows(NEED_ADVICE))
		return;
	/*
	 * By `this_process` a child of another thread tells whether it has inherited any of them.
	 */
	if (on)
		madvise(&this_process, sizeof this_process, MADV_KEEPONFORK);
	for (size_t i = 0; i < wiped_count; i++)
		madvise(wiped[i].start, wiped[i].size, on ? MADV_KEEPONFORK : MADV_WIPEONFORK);
	for (size_t i = 0; i < MAX_ABSENT; i++) {
		void *start = absent.all[i].start;
		size_t size = absent.all[i].size;

		/* Another thread may be giving the range up. */
		if (size && absent.all[i].start == start)
			madvise(start, size, on ? MADV_DOFORK : MADV_DONTFORK);
	}
	if (!on)
		madvise(&this_process, sizeof this_process, MADV_WIPEONFORK);
}
