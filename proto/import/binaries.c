#include "proto/import/binaries.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "proto/base/text.h"
#include "proto/transport/mapping.h"

#define PAGE ((uint64_t)4096)
/*
 * Not 100, because unwinding through code without frame pointers gives some PCs that follow no
 * call.
 */
#define LEAST_PERCENT_OF_CALLS 90

#define FOREACH_BINARY(each, binaries)                                      \
	for (const struct binary *each = next_binary(binaries, NULL); each; \
	     each = next_binary(binaries, each))

static const struct binary *next_binary(const struct binaries *binaries,
					const struct binary *previous)
{
	const struct binary *all = BUF_ITEMS(&binaries->all, struct binary);
	size_t next = previous ? (size_t)(previous - all) + 1 : 0;

	return next < BUF_COUNT(&binaries->all, struct binary) ? &all[next] : NULL;
}

int binaries_open(const struct binaries *binaries, const char *path)
{
	struct stat status;
	int fd;

	if (!binaries->on_behalf)
		return mapping_open(path);
	/* Check the type first: opening a device can have side effects. */
	if (path[0] != '/' || stat(path, &status) < 0 || !S_ISREG(status.st_mode) ||
	    (fd = mapping_open(path)) < 0)
		return -1;
	if (fstat(fd, &status) == 0 &&
	    (status.st_uid == binaries->user || status.st_mode & S_IROTH))
		return fd;
	close(fd);
	errno = EACCES;
	return -1;
}

/*
 * On behalf of a user, only the start of the file is read, and it is not mapped. That user could
 * shrink a mapped file, and a read past its end would kill the daemon.
 */
static struct slice content_of(const struct binaries *binaries, int fd, struct buf *head)
{
	ssize_t size;

	if (!binaries->on_behalf)
		return mapping_of(fd);
	size = buf_reserve(head, 16 * PAGE) ? pread(fd, head->data, 16 * PAGE, 0) : 0;
	return (struct slice){head->data, (size_t)MAX(size, 0)};
}

/* Reads the file's id and code segment. `link` gets the name in its .gnu_debuglink, or "". */
static bool describe(const struct binaries *binaries, const char *path, struct binary *binary,
		     char link[NAME_MAX + 1])
{
	int fd = binaries_open(binaries, path);
	struct buf head = {0};
	struct slice content;
	struct stat status;
	const char *linked;
	bool is_usable;
	uint32_t crc;

	if (fd < 0)
		return false;
	content = content_of(binaries, fd, &head);
	binary->has_build_id = elf_build_id(content).size;
	is_usable = fstat(fd, &status) == 0 && elf_code_segment(content, &binary->code) &&
		    (binary->has_build_id || !binaries->on_behalf);
	if (is_usable) {
		binary->id = elf_module_id(content);
		binary->device = status.st_dev;
		binary->inode = status.st_ino;
		linked = elf_debug_link(content, &crc);
		snprintf(link, NAME_MAX + 1, "%s", linked && !strchr(linked, '/') ? linked : "");
	}
	if (!binaries->on_behalf)
		mapping_free(content);
	buf_free(&head);
	close(fd);
	errno = ENOEXEC;
	return is_usable;
}

static bool keep(struct binaries *binaries, struct binary *binary, const char *path)
{
	if (!(binary->path = realpath(path, NULL)))
		return false;
	/*
	 * Keep the name of a symbolic link such as libc.so.6, since that is the name people know.
	 */
	if (strcmp(text_basename(binary->path), text_basename(path)) != 0 && path[0] == '/') {
		free(binary->path);
		binary->path = strdup(path);
	}
	if (binary->path && buf_push(&binaries->all, binary, sizeof *binary))
		return true;
	free(binary->path);
	errno = ENOMEM;
	return false;
}

/*
 * Adds the debug file that `owner` links to. The daemon checks later that the two belong together.
 */
static void add_linked(struct binaries *binaries, struct binary owner, const char *link)
{
	static const char *const subdirectories[] = {"", ".debug/"};
	int directory_size = (int)(text_basename(owner.path) - owner.path);
	char path[PATH_MAX], ignored[NAME_MAX + 1];

	for (size_t i = 0; i < COUNT_OF(subdirectories); i++) {
		struct binary linked = {0};

		if (snprintf(path, sizeof path, "%.*s%s%s", directory_size, owner.path,
			     subdirectories[i], link) >= PATH_MAX ||
		    !describe(binaries, path, &linked, ignored) ||
		    (linked.has_build_id && !build_id_equal(&linked.id, &owner.id)))
			continue;
		linked.id = owner.id;
		keep(binaries, &linked, path);
	}
}

const struct binary *binaries_add(struct binaries *binaries, const char *path)
{
	size_t index = BUF_COUNT(&binaries->all, struct binary);
	struct binary binary = {0};
	char link[NAME_MAX + 1];

	if (!describe(binaries, path, &binary, link))
		return NULL;
	FOREACH_BINARY(each, binaries)
	if (each->device == binary.device && each->inode == binary.inode)
		return each;
	if (!keep(binaries, &binary, path))
		return NULL;
	if (link[0])
		add_linked(binaries, binary, link);
	return &BUF_ITEMS(&binaries->all, struct binary)[index];
}

void binaries_add_system(struct binaries *binaries)
{
	static const char *const directories[] = {"/lib/x86_64-linux-gnu", "/lib64"};
	static const char *const names[] = {"libc.so.6", "libstdc++.so.6", "ld-linux-x86-64.so.2"};
	char path[PATH_MAX];

	for (size_t i = 0; i < COUNT_OF(directories) * COUNT_OF(names); i++) {
		snprintf(path, sizeof path, "%s/%s", directories[i / COUNT_OF(names)],
			 names[i % COUNT_OF(names)]);
		binaries_add(binaries, path);
	}
}

void binaries_free(struct binaries *binaries)
{
	FOREACH_BINARY(each, binaries)
	free(each->path);
	buf_free(&binaries->all);
}

const struct binary *binaries_of_build(const struct binaries *binaries, const struct build_id *id,
				       const struct binary *previous)
{
	while ((previous = next_binary(binaries, previous)) && !build_id_equal(&previous->id, id))
		;
	return previous;
}

const struct binary *binaries_named(const struct binaries *binaries, const char *path)
{
	const struct binary *found = NULL;

	FOREACH_BINARY(each, binaries)
	{
		if (strcmp(text_basename(each->path), text_basename(path)) != 0)
			continue;
		if (found && !build_id_equal(&found->id, &each->id))
			return NULL;
		found = each;
	}
	return found;
}

bool binaries_include(const struct binaries *binaries, const struct stat *file)
{
	FOREACH_BINARY(each, binaries)
	if (each->device == file->st_dev && each->inode == file->st_ino)
		return true;
	return false;
}

uint64_t binary_bias(const struct binary *binary, const struct raw_dump *dump,
		     const struct raw_segment *segment)
{
	return raw_has_build_ids(dump) ? segment->offset
				       : segment->start - (binary->code.p_vaddr & ~(PAGE - 1));
}

static bool has_layout(const struct binary *binary, const struct raw_dump *dump,
		       const struct raw_segment *segment)
{
	const Elf64_Phdr *code = &binary->code;

	if (raw_has_build_ids(dump))
		return !binary->has_build_id && code->p_vaddr == segment->start - segment->offset &&
		       code->p_memsz == segment->end - segment->start;
	return (code->p_offset & ~(PAGE - 1)) == segment->offset &&
	       roundup(code->p_vaddr % PAGE + code->p_memsz, PAGE) == segment->end - segment->start;
}

/* Whether an x86-64 call, direct (E8) or indirect (FF /2), could end with this byte. */
static bool ends_call(struct slice code, uint64_t last)
{
	if (last >= code.size)
		return false;
	if (last >= 4 && code.data[last - 4] == 0xe8)
		return true;
	for (uint64_t back = 1; back <= MIN(last, 6); back++)
		if (code.data[last - back] == 0xff && (code.data[last - back + 1] >> 3 & 7) == 2)
			return true;
	return false;
}

bool binary_has_calls(const struct binaries *binaries, const struct binary *binary, uint64_t bias,
		      const uint64_t *addresses, size_t count)
{
	int fd = binaries_open(binaries, binary->path);
	size_t calls = 0;

	if (fd < 0)
		return false;
	for (size_t i = 0; i < count; i++) {
		uint64_t last = addresses[i] - bias - binary->code.p_vaddr;
		uint8_t bytes[8];

		calls += last < binary->code.p_filesz &&
			 pread(fd, bytes, sizeof bytes,
			       (off_t)(binary->code.p_offset + last + 1 - sizeof bytes)) ==
				 sizeof bytes &&
			 ends_call((struct slice){bytes, sizeof bytes}, sizeof bytes - 1);
	}
	close(fd);
	return calls * 100 >= count * LEAST_PERCENT_OF_CALLS;
}

static bool has_calls(const struct binary *binary, struct slice content,
		      const struct raw_file *file, const struct raw_dump *dump,
		      const struct raw_segment *segment)
{
	uint64_t code_start = binary_bias(binary, dump, segment) + binary->code.p_vaddr;
	struct cursor in = cursor_at(content, binary->code.p_offset);
	struct slice code = cursor_take(&in, binary->code.p_filesz);
	const struct raw_entry *entries = raw_entries(file, dump);
	uint64_t pcs = 0, calls = 0;

	for (size_t i = 0; i < dump->entry_count; i++) {
		for (size_t level = 0; level < MIN(raw_depth(&entries[i]), WIRE_MAX_DEPTH);
		     level++) {
			uint64_t pc = raw_pc(&entries[i], level);

			if (pc >= segment->start && pc < segment->end) {
				pcs++;
				calls += ends_call(code, pc - code_start);
			}
		}
	}
	return calls * 100 >= pcs * LEAST_PERCENT_OF_CALLS;
}

const struct binary *binaries_fitting(const struct binaries *binaries, const struct raw_file *file,
				      const struct raw_dump *dump,
				      const struct raw_segment *segment)
{
	const struct binary *found = NULL;

	FOREACH_BINARY(each, binaries)
	{
		int fd = has_layout(each, dump, segment) ? binaries_open(binaries, each->path) : -1;
		struct slice content = mapping_of(fd);
		bool fits = content.size && has_calls(each, content, file, dump, segment);

		mapping_free(content);
		if (fd >= 0)
			close(fd);
		if (fits && found && !build_id_equal(&found->id, &each->id))
			return NULL;
		if (fits && !found)
			found = each;
	}
	return found;
}
