#include "client/runtime/core/shared.h"

#include <assert.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "client/runtime/core/age.h"
#include "client/runtime/core/identity.h"
#include "client/runtime/core/lock.h"
#include "client/runtime/core/sandbox.h"
#include "client/runtime/core/settings.h"
#include "client/runtime/core/signals.h"

#define HEADER_BYTES roundup(sizeof(struct shared_header), SHARED_ALIGNMENT)
#define FIRST_SEGMENT_BYTES MAX((size_t)16 << 10, PAGE_BYTES)
#define LARGEST_STEP_BYTES ((size_t)1 << 20)
#define MAX_SEGMENTS (SHARED_MAX_BYTES / LARGEST_STEP_BYTES + 16)
/* Enough for one context without frames, which takes what finds no room. */
#define LAST_RESORT_BYTES 768
/* Under a lower RLIMIT_FSIZE the table stays private, and is sent when the process ends. */
#define SMALLEST_FILE_BYTES ((size_t)4 << 20)

/* A piece of the table, mapped anywhere. In the file, each follows the one before. */
struct segment {
	char *start;
	size_t size;
};

static struct WIPED_ON_FORK {
	struct lock lock;
	size_t file_bytes; /* 0 while the table is private */
	size_t mapped, used, entry_bytes;
	size_t count, current, current_offset; /* the segment that entries go to, and its place */
	struct segment segments[MAX_SEGMENTS];
} shared;

void shared_init(void)
{
	runtime_wipe_on_fork(&shared, sizeof shared);
}

static void *map_private(void *at, size_t size)
{
	return mmap(at, size, PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS | (at ? MAP_FIXED : 0), -1, 0);
}

/* Touching a page of a memfd raises SIGBUS when memory is short; this fails instead. */
static bool populate(char *start, size_t size)
{
	return madvise(start, size, MADV_POPULATE_WRITE) == 0 || errno == EINVAL;
}

/* We hold no descriptor, but mremap can map a shared page again, and the file's next ones too. */
static void *map_more_of_file(size_t size, bool populates)
{
	const struct segment *last = &shared.segments[shared.count - 1];
	char *start;

	if (shared.mapped + size > shared.file_bytes || !sandbox_allows(NEED_REMAP))
		return MAP_FAILED;
	start = mremap(last->start + last->size - PAGE_BYTES, 0, PAGE_BYTES + size, MREMAP_MAYMOVE);
	if (start == MAP_FAILED)
		return MAP_FAILED;
	munmap(start, PAGE_BYTES);
	start += PAGE_BYTES;
	if (!populates || !sandbox_allows(NEED_ADVICE) || populate(start, size))
		return start;
	munmap(start, size);
	return MAP_FAILED;
}

static bool add_segment(size_t size, bool populates)
{
	KEEP_ERRNO;
	/* A child that a handler forks must know of every segment. */
	BLOCK_SIGNALS;
	void *start;

	if (shared.count == MAX_SEGMENTS || shared.mapped + size > SHARED_MAX_BYTES ||
	    !sandbox_allows(NEED_MAP))
		return false;
	start = shared.file_bytes ? map_more_of_file(size, populates) : map_private(NULL, size);
	if (start == MAP_FAILED)
		return false;
	if (!shared.file_bytes && sandbox_allows(NEED_ADVICE))
		madvise(start, size, MADV_DONTFORK);
	shared.segments[shared.count++] = (struct segment){start, size};
	shared.mapped += size;
	return true;
}

static struct shared_header *header(void)
{
	return (struct shared_header *)(void *)shared.segments[0].start;
}

static size_t room_left(void)
{
	return shared.current_offset + shared.segments[shared.current].size - shared.used;
}

static struct shared_entry *next_entry(void)
{
	return (struct shared_entry *)(void *)(shared.segments[shared.current].start +
					       (shared.used - shared.current_offset));
}

/* An entry lies within one segment, so the rest of a segment that is too small becomes padding. */
static bool make_room(size_t bytes)
{
	while (room_left() < bytes) {
		size_t step =
			MIN(MAX(shared.mapped, 2 * SHARED_MAX_ENTRY_BYTES), LARGEST_STEP_BYTES);

		if (shared.current + 1 == shared.count && !add_segment(step, true))
			return false;
		if (room_left())
			*next_entry() =
				(struct shared_entry){(uint32_t)room_left(), SHARED_PADDING};
		shared.used += room_left();
		shared.current_offset = shared.used;
		shared.current++;
	}
	return true;
}

static void *begin_entry(enum shared_kind kind, size_t size, bool is_last_resort)
{
	size_t bytes = roundup(sizeof(struct shared_entry) + size, SHARED_ALIGNMENT);

	if (!make_room(bytes + (is_last_resort ? 0 : LAST_RESORT_BYTES)))
		return NULL;
	shared.entry_bytes = bytes;
	*next_entry() = (struct shared_entry){(uint32_t)bytes, kind};
	return next_entry() + 1;
}

static void end_entry(void)
{
	shared.used += shared.entry_bytes;
	assert(shared.used <= shared.current_offset + shared.segments[shared.current].size);
	__atomic_store_n(&header()->used, (int64_t)shared.used, __ATOMIC_RELEASE);
}

static void create(void)
{
	KEEP_ERRNO;
	struct buf hello = {0};
	void *content;

	if (!shared.count && !add_segment(FIRST_SEGMENT_BYTES, false))
		return;
	*header() = (struct shared_header){
		.magic = SHARED_MAGIC,
		.version = SHARED_VERSION,
		.header_bytes = HEADER_BYTES,
		.figures_bytes = sizeof(struct shared_figures),
		.flags = (this_process.forked ? SHARED_FORKED : 0) | SHARED_KEEPS_PEAKS |
			 settings.table_flags,
		.interval_ms = settings.interval_ms,
		.resident_bytes = UNKNOWN,
		.exit_status = UNKNOWN,
	};
	shared.used = MAX(shared.used, HEADER_BYTES);
	wire_put_hello(&hello, identity_greeting());
	if (!hello.failed && (content = begin_entry(SHARED_HELLO, hello.size, false))) {
		memcpy(content, hello.data, hello.size);
		end_entry();
		this_process.table = header();
		runtime_publish_losses();
	}
	buf_free(&hello);
}

struct shared_header *shared_get(void)
{
	if (UNLIKELY(!this_process.table)) {
		lock_take(&shared.lock);
		if (!this_process.table)
			create();
		lock_release(&shared.lock);
	}
	return this_process.table;
}

void *shared_begin_entry(enum shared_kind kind, size_t size, bool is_last_resort)
{
	void *content;

	if (!shared_get())
		return NULL;
	lock_take(&shared.lock);
	if ((content = begin_entry(kind, size, is_last_resort)))
		return content;
	lock_release(&shared.lock);
	if (!sandbox_allows(NEED_MAP | NEED_REMAP))
		runtime_note_gap(GAP_CONFINED);
	return NULL;
}

void shared_end_entry(void)
{
	end_entry();
	lock_release(&shared.lock);
}

void shared_set_flags(unsigned flags, bool on)
{
	struct shared_header *table = this_process.table;

	if (table && on)
		__atomic_fetch_or(&table->flags, flags, __ATOMIC_SEQ_CST);
	else if (table && table->flags & flags)
		__atomic_fetch_and(&table->flags, ~flags, __ATOMIC_SEQ_CST);
}

void shared_reserve(size_t bytes)
{
	if (!shared_get())
		return;
	lock_take(&shared.lock);
	if (shared.mapped - shared.used < bytes / 2)
		add_segment(bytes, false);
	lock_release(&shared.lock);
}

int shared_new_file(void)
{
	struct rlimit limit;
	size_t bytes;
	int fd;

	/* Going past this limit would raise SIGXFSZ, on a memfd too. */
	if (getrlimit(RLIMIT_FSIZE, &limit) < 0)
		return -1;
	bytes = MIN(limit.rlim_cur, SHARED_MAX_BYTES) & ~(PAGE_BYTES - 1);
	if (bytes < SMALLEST_FILE_BYTES ||
	    (fd = memfd_create("memprofd", MFD_CLOEXEC | MFD_ALLOW_SEALING)) < 0)
		return -1;
	if (ftruncate(fd, (off_t)bytes) == 0 &&
	    fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) == 0)
		return fd;
	close(fd);
	return -1;
}

/* The segments in use are written whole, so that their pages exist before they are touched. */
static bool copy_to(int fd)
{
	struct shared_header copy = *header();
	size_t offset = 0;

	for (size_t i = 0; i <= shared.current; offset += shared.segments[i++].size)
		if (pwrite(fd, shared.segments[i].start, shared.segments[i].size, (off_t)offset) !=
		    (ssize_t)shared.segments[i].size)
			return false;
	copy.receipt = (struct shared_receipt){0};
	copy.shared_age_ms = process_age_ms();
	copy.shared_wall_ms = wall_ms();
	return pwrite(fd, &copy, sizeof copy, 0) == sizeof copy;
}

bool shared_move(int fd)
{
	struct stat status;
	size_t offset = 0;
	bool is_whole;

	lock_take(&shared.lock);
	is_whole =
		fstat(fd, &status) == 0 && (size_t)status.st_size >= shared.mapped && copy_to(fd);
	if (is_whole) {
		/* Otherwise the daemon with the old file would take its unmapping for our death. */
		shared_set_flags(SHARED_MOVED, true);
		for (size_t i = 0; i < shared.count; offset += shared.segments[i++].size) {
			const struct segment *segment = &shared.segments[i];

			if (mmap(segment->start, segment->size, PROT_READ | PROT_WRITE,
				 MAP_SHARED | MAP_FIXED, fd, (off_t)offset) == MAP_FAILED) {
				/* A failure may have unmapped the old pages. */
				map_private(segment->start, segment->size);
				this_process.tracking = false;
				is_whole = false;
			}
			madvise(segment->start, segment->size, MADV_DONTFORK);
		}
		shared.file_bytes = (size_t)status.st_size;
		runtime_publish_losses();
	}
	lock_release(&shared.lock);
	return is_whole;
}

void shared_detach(void)
{
	KEEP_ERRNO;

	for (size_t i = 0; i < shared.count && sandbox_allows(NEED_MAP); i++)
		map_private(shared.segments[i].start, shared.segments[i].size);
	shared.file_bytes = 0;
}

void shared_release(void)
{
	for (size_t i = 0; i < shared.count; i++)
		munmap(shared.segments[i].start, shared.segments[i].size);
}

static bool read_own(void *argument UNUSED, int64_t offset, void *out, size_t size)
{
	size_t skip = (size_t)offset;

	for (size_t i = 0; i < shared.count && size; i++) {
		const struct segment *segment = &shared.segments[i];
		size_t part = skip < segment->size ? MIN(size, segment->size - skip) : 0;

		if (part)
			out = mempcpy(out, segment->start + skip, part);
		size -= part;
		skip -= MIN(skip, segment->size);
	}
	return !size;
}

struct shared_source shared_own_source(void)
{
	return (struct shared_source){read_own, NULL};
}
