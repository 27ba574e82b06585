#include "client/runtime/idle/kernel.h"

#include <dirent.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>

#include "proto/transport/mapping.h"

/* The kernel holds the lock of the address space for one read, so reads are small. */
#define READ_BYTES 4096
#define STATUS_BYTES 8192
#define PAGES_AT_ONCE 512
/* Bounds the time that one report spends on large blocks: 64 GiB of 4 KiB pages. */
#define MOST_PAGES ((size_t)1 << 24)
#define PAGEMAP_PRESENT_OR_SWAPPED ((uint64_t)3 << 62)

static const char *read_start_of(const char *path, char *text, size_t room)
{
	int fd = mapping_open(path);
	ssize_t size = fd < 0 ? -1 : read(fd, text, room - 1);

	if (fd >= 0)
		close(fd);
	text[MAX(size, 0)] = '\0';
	return text;
}

unsigned kernel_most_mappings(void)
{
	char text[32];

	return (unsigned)strtoul(read_start_of("/proc/sys/vm/max_map_count", text, sizeof text),
				 NULL, 10);
}

static bool is_nonzero(const char *number)
{
	return number[strspn(number, " \t")] != '0';
}

static const char *read_status(char text[STATUS_BYTES])
{
	return read_start_of("/proc/thread-self/status", text, STATUS_BYTES);
}

/* A field that is missing may be anything. */
static bool may_be_nonzero(const char *text, const char *field)
{
	const char *found = strstr(text, field);

	return !found || is_nonzero(found + strlen(field));
}

bool kernel_has_swap(void)
{
	char text[256];
	/* It has a line of titles, and one for each device. */
	const char *end_of_titles = strchr(read_start_of("/proc/swaps", text, sizeof text), '\n');

	return end_of_titles && end_of_titles[1];
}

static bool may_lock_without_limit(const char *status)
{
	const char *found = strstr(status, "\nCapPrm:");

	return found && strtoull(found + strlen("\nCapPrm:"), NULL, 16) >> CAP_IPC_LOCK & 1;
}

static bool is_ring_with_buffers(int directory, const char *number)
{
	static const char ring[] = "anon_inode:[io_uring]";
	char path[64] = "/proc/self/fdinfo/", text[2 * READ_BYTES];

	if (readlinkat(directory, number, text, sizeof ring) != (ssize_t)strlen(ring) ||
	    memcmp(text, ring, strlen(ring)) != 0)
		return false;
	strncat(path, number, sizeof path - strlen(path) - 1);
	return may_be_nonzero(read_start_of(path, text, sizeof text), "\nUserBufs:");
}

static bool has_ring_with_buffers(void)
{
	int directory = open("/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	_Alignas(struct dirent64) char entries[READ_BYTES];
	bool is_found = false;
	ssize_t size;

	if (directory < 0)
		return false;
	while (!is_found && (size = getdents64(directory, entries, sizeof entries)) > 0)
		for (const struct dirent64 *each = (void *)entries;
		     !is_found && (const char *)each < entries + size;
		     each = (const void *)((const char *)each + each->d_reclen))
			is_found = is_ring_with_buffers(directory, each->d_name);
	close(directory);
	return is_found;
}

/* Newer kernels leave io_uring's buffers out of VmPin for a process that has CAP_IPC_LOCK. */
bool kernel_has_pinned_pages(void)
{
	char text[STATUS_BYTES];
	const char *status = read_status(text);

	return may_be_nonzero(status, "\nVmPin:") ||
	       (may_lock_without_limit(status) && !may_be_nonzero(status, "\nSeccomp:") &&
		has_ring_with_buffers());
}

/* A filter that was loaded before we started may kill for it, and it cannot see swapped pages. */
static bool allows_mincore(void)
{
	char text[STATUS_BYTES];
	const char *status = read_status(text);

	return !may_be_nonzero(status, "\nSeccomp:") && !may_be_nonzero(status, "\nVmSwap:");
}

#define HAS_NONZERO(line, field) \
	(strncmp(line, field, strlen(field)) == 0 && is_nonzero((line) + strlen(field)))

/* Returns whether the line is the last of its mapping. Names of fields start with a capital. */
static bool take_line(struct kernel_mapping *mapping, const char *line)
{
	if (line[0] < 'A' || line[0] > 'Z')
		*mapping = (struct kernel_mapping){.start = strtoull(line, NULL, 16)};
	else if (line[0] == 'R')
		mapping->is_referenced |= HAS_NONZERO(line, "Referenced:");
	else if (line[0] == 'S')
		mapping->is_shared |=
			HAS_NONZERO(line, "Shared_Clean:") || HAS_NONZERO(line, "Shared_Dirty:");
	else if (line[0] == 'L')
		mapping->is_locked |= HAS_NONZERO(line, "Locked:");
	return line[0] == 'V' && strncmp(line, "VmFlags:", strlen("VmFlags:")) == 0;
}

bool kernel_read_mappings(uintptr_t end, bool (*visit)(const struct kernel_mapping *mapping))
{
	/* Of this thread, because the main one has no memory once it has left. */
	int fd = mapping_open("/proc/thread-self/smaps");
	struct kernel_mapping mapping = {0};
	char text[2 * READ_BYTES + PATH_MAX];
	bool goes_on = true;
	size_t kept = 0;
	ssize_t size;

	if (fd < 0)
		return false;
	while (goes_on && (size = read(fd, text + kept, MIN(READ_BYTES, sizeof text - kept))) > 0) {
		char *line = text, *last = text + kept + size, *line_end;

		for (; goes_on && (line_end = memchr(line, '\n', (size_t)(last - line)));
		     line = line_end + 1) {
			bool is_whole;

			*line_end = '\0';
			is_whole = take_line(&mapping, line);
			goes_on = mapping.start < end && (!is_whole || visit(&mapping));
		}
		memmove(text, line, kept = (size_t)(last - line));
	}
	close(fd);
	return !goes_on;
}

static size_t count_in_pagemap(int fd, size_t first_page, size_t count)
{
	uint64_t entries[PAGES_AT_ONCE];
	ssize_t size = pread(fd, entries, count * sizeof entries[0],
			     (off_t)(first_page * sizeof entries[0]));
	size_t untouched = 0;

	for (ssize_t i = 0; i < size / (ssize_t)sizeof entries[0]; i++)
		untouched += !(entries[i] & PAGEMAP_PRESENT_OR_SWAPPED);
	return untouched;
}

/* A process that has changed its user cannot open its pagemap. */
static size_t count_by_mincore(size_t first_page, size_t count)
{
	unsigned char resident[PAGES_AT_ONCE];
	size_t untouched = 0;

	if (mincore((void *)(first_page * PAGE_BYTES), count * PAGE_BYTES, resident) == 0)
		for (size_t i = 0; i < count; i++)
			untouched += !(resident[i] & 1);
	return untouched;
}

size_t kernel_untouched_bytes(struct kernel_pages *pages, const void *block, size_t size)
{
	size_t page = howmany((uintptr_t)block, PAGE_BYTES), untouched = 0;
	size_t end = ((uintptr_t)block + size) / PAGE_BYTES;

	if (!pages->is_open) {
		pages->is_open = true;
		pages->fd = mapping_open("/proc/thread-self/pagemap");
		pages->uses_mincore = pages->fd < 0 && allows_mincore();
	}
	for (; page < end && pages->count < MOST_PAGES; page += PAGES_AT_ONCE) {
		size_t count = MIN(end - page, PAGES_AT_ONCE);

		if (pages->fd >= 0)
			untouched += count_in_pagemap(pages->fd, page, count);
		else if (pages->uses_mincore)
			untouched += count_by_mincore(page, count);
		pages->count += count;
	}
	return untouched * PAGE_BYTES;
}

void kernel_close_pages(struct kernel_pages *pages)
{
	if (pages->is_open && pages->fd >= 0)
		close(pages->fd);
	*pages = (struct kernel_pages){0};
}
