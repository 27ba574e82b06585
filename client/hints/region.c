/* The region is cut into slabs, each of which has a header and blocks of one size. */
#include "client/hints/region.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/queue.h>
#include <sys/resource.h>
#include <unistd.h>

#define REGION_BYTES ((size_t)256 << 30)
#define SLAB_BYTES ((size_t)256 << 10)
#define HEADER_BYTES ((size_t)64)
#define GRAIN ((size_t)16)
/* Sizes go in steps of GRAIN up to 512 bytes, and then in 16 steps for each doubling. */
#define STEPS ((size_t)16)
#define CLASS_COUNT (7 * STEPS)

struct slab {
	LIST_ENTRY(slab) link;
	struct size_class *class;
	void *freed; /* each freed block starts with the next */
	size_t block_size, fresh_offset, used;
};

_Static_assert(sizeof(struct slab) <= HEADER_BYTES, "blocks start after the header");

struct size_class {
	pthread_mutex_t lock;
	LIST_HEAD(, slab) with_room;
};

_Atomic uintptr_t region_start, region_size;

static struct size_class classes[CLASS_COUNT];
/* Taken after the lock of a class. */
static pthread_mutex_t slabs_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, slab) empty_slabs;
static size_t slab_count;

static void lock_all(void)
{
	for (size_t i = 0; i < CLASS_COUNT; i++)
		pthread_mutex_lock(&classes[i].lock);
	pthread_mutex_lock(&slabs_lock);
}

static void unlock_all(void)
{
	pthread_mutex_unlock(&slabs_lock);
	for (size_t i = 0; i < CLASS_COUNT; i++)
		pthread_mutex_unlock(&classes[i].lock);
}

bool region_reserve(void)
{
	size_t size = REGION_BYTES;
	struct rlimit limit;
	void *start;

	if (getrlimit(RLIMIT_AS, &limit) == 0)
		size = MIN(size, limit.rlim_cur / 16 / SLAB_BYTES * SLAB_BYTES);
	for (size_t i = 0; i < CLASS_COUNT; i++)
		pthread_mutex_init(&classes[i].lock, NULL);
	if (pthread_atfork(lock_all, unlock_all, unlock_all) != 0)
		return false;
	start = mmap(NULL, size + SLAB_BYTES, PROT_NONE,
		     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (start == MAP_FAILED)
		return false;
	/* Cold pages are the ones to swap out, and one touch would bring back a whole huge page. */
	madvise(start, size + SLAB_BYTES, MADV_NOHUGEPAGE);
	region_start = roundup((uintptr_t)start, SLAB_BYTES);
	region_size = size;
	return true;
}

/* Rounds the size up to that of its class. */
static struct size_class *class_of(size_t *size)
{
	size_t step = GRAIN, doublings = 0;

	for (; *size > 2 * STEPS * step; doublings++)
		step *= 2;
	*size = roundup(*size, step);
	return &classes[doublings * STEPS + *size / step - 1];
}

static struct slab *slab_of(const void *block)
{
	return (struct slab *)((uintptr_t)block / SLAB_BYTES * SLAB_BYTES);
}

static bool is_full(const struct slab *slab)
{
	return !slab->freed && slab->fresh_offset + slab->block_size > SLAB_BYTES;
}

static struct slab *add_slab(struct size_class *class, size_t block_size)
{
	struct slab *slab;

	pthread_mutex_lock(&slabs_lock);
	if ((slab = LIST_FIRST(&empty_slabs))) {
		LIST_REMOVE(slab, link);
	} else if (slab_count < region_size / SLAB_BYTES) {
		slab = (struct slab *)(region_start + slab_count * SLAB_BYTES);
		if (mprotect(slab, SLAB_BYTES, PROT_READ | PROT_WRITE) == 0)
			slab_count++;
		else
			slab = NULL;
	}
	pthread_mutex_unlock(&slabs_lock);
	if (!slab)
		return NULL;
	*slab = (struct slab){
		.class = class, .block_size = block_size, .fresh_offset = HEADER_BYTES};
	LIST_INSERT_HEAD(&class->with_room, slab, link);
	return slab;
}

static void *take_block(struct slab *slab)
{
	void *block = slab->freed;

	if (block) {
		slab->freed = *(void **)block;
	} else {
		block = (char *)slab + slab->fresh_offset;
		slab->fresh_offset += slab->block_size;
	}
	slab->used++;
	if (is_full(slab))
		LIST_REMOVE(slab, link);
	return block;
}

void *region_allocate(size_t size, size_t alignment)
{
	struct size_class *class;
	struct slab *slab;
	void *block = NULL;

	if (size > REGION_MAX_BLOCK || alignment > HEADER_BYTES)
		return NULL;
	/* Steps are powers of two, so the size stays a multiple of the alignment. */
	size = roundup(MAX(size, 1), MAX(alignment, GRAIN));
	class = class_of(&size);
	pthread_mutex_lock(&class->lock);
	if ((slab = LIST_FIRST(&class->with_room)) || (slab = add_slab(class, size)))
		block = take_block(slab);
	pthread_mutex_unlock(&class->lock);
	return block;
}

/* The header's page stays, since it links the slab into the list. */
static void give_back(struct slab *slab)
{
	size_t page = (size_t)getpagesize();

	LIST_REMOVE(slab, link);
	madvise((char *)slab + page, SLAB_BYTES - page, MADV_DONTNEED);
	pthread_mutex_lock(&slabs_lock);
	LIST_INSERT_HEAD(&empty_slabs, slab, link);
	pthread_mutex_unlock(&slabs_lock);
}

void region_free(void *block)
{
	struct slab *slab = slab_of(block);
	struct size_class *class = slab->class;

	pthread_mutex_lock(&class->lock);
	if (is_full(slab))
		LIST_INSERT_HEAD(&class->with_room, slab, link);
	*(void **)block = slab->freed;
	slab->freed = block;
	/* A class keeps its last slab, or one block that comes and goes would cost system calls. */
	if (!--slab->used && (LIST_FIRST(&class->with_room) != slab || LIST_NEXT(slab, link)))
		give_back(slab);
	pthread_mutex_unlock(&class->lock);
}

size_t region_block_size(const void *block)
{
	return slab_of(block)->block_size;
}
