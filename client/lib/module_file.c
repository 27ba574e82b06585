#include "client/lib/module_file.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/syscall.h>

#include "proto/base/hash.h"
#include "proto/base/text.h"
#include "proto/formats/debug_places.h"
#include "proto/transport/mapping.h"

#define PROGRAM_FILE "/proc/thread-self/exe"
#define DELETED_MARK " (deleted)"
#define SMALLEST_PAGE 4096
#define LARGEST_PART ((size_t)1 << 20)

/*
 * BOLT and patchelf move the program headers to a later segment, as far from the module's start as
 * they are from the file's. That is only a habit, so the table must show that it is this module's.
 */
static struct slice moved_segments(const struct dl_find_object *found, readable_test *is_readable)
{
	const uint8_t *start = found->dlfo_map_start;
	const struct link_map *map = found->dlfo_link_map;
	struct slice segments = elf_segments(
		(struct slice){start, (size_t)((uint8_t *)found->dlfo_map_end - start)});
	Elf64_Phdr segment;

	if (!segments.size || segments.size > SMALLEST_PAGE ||
	    !is_readable((uintptr_t)segments.data) ||
	    !is_readable((uintptr_t)segments.data + segments.size - sizeof(uint64_t)))
		return (struct slice){0};
	for (size_t i = 0; elf_segment(segments, i, &segment); i++)
		if (segment.p_type == PT_DYNAMIC &&
		    map->l_addr + segment.p_vaddr == (uintptr_t)map->l_ld)
			return segments;
	return (struct slice){0};
}

static struct slice loaded_segments(const struct dl_find_object *found, bool is_program,
				    readable_test *is_readable)
{
	struct slice segments;

	/* For a program with gaps between its segments, the mapping found may be any of them. */
	if (is_program)
		return (struct slice){(const uint8_t *)getauxval(AT_PHDR),
				      getauxval(AT_PHNUM) * sizeof(Elf64_Phdr)};
	segments = elf_segments((struct slice){found->dlfo_map_start, SMALLEST_PAGE});
	return segments.size ? segments : moved_segments(found, is_readable);
}

/* The kernel reads the new mask, and may fault, before it looks at the invalid first argument. */
bool address_is_readable(uintptr_t address)
{
	return syscall(SYS_rt_sigprocmask, ~0, address, 0, sizeof(uint64_t)) < 0 && errno == EINVAL;
}

struct link_map *module_loaded_at(const void *address, readable_test *is_readable,
				  struct loaded_module *module)
{
	struct dl_find_object found;
	struct slice segments;
	Elf64_Phdr segment;

	if (_dl_find_object((void *)address, &found) != 0 || !found.dlfo_link_map)
		return NULL;
	memset(module, 0, sizeof *module);
	module->bias = found.dlfo_link_map->l_addr;
	module->is_program = !found.dlfo_link_map->l_name[0];
	segments = loaded_segments(&found, module->is_program, is_readable);
	module->layout = hash64(segments.data, segments.size, 0);
	for (size_t i = 0; !module->build_id.size && elf_segment(segments, i, &segment); i++) {
		struct slice notes = {(const uint8_t *)(module->bias + segment.p_vaddr),
				      segment.p_memsz};

		if (segment.p_type == PT_NOTE)
			module->build_id = elf_notes_build_id(notes, segment.p_align);
	}
	return found.dlfo_link_map;
}

static bool read_path(const char *link, char out[PATH_MAX])
{
	ssize_t size = readlink(link, out, PATH_MAX - 1), mark = strlen(DELETED_MARK);

	if (size < 0)
		return false;
	if (size > mark && memcmp(out + size - mark, DELETED_MARK, (size_t)mark) == 0)
		size -= mark;
	out[size] = '\0';
	return true;
}

/* Without the loader's address, the loader was itself the command, and the kernel names that. */
static bool kernel_knows_program(void)
{
	return getauxval(AT_BASE);
}

void module_path(const struct link_map *map, char out[PATH_MAX])
{
	const char *name = map->l_name[0] ? map->l_name : (const char *)getauxval(AT_EXECFN);

	/* An emulator knows only the first link, which is gone once the main thread has left. */
	if (map->l_name[0] || !kernel_knows_program() ||
	    !(read_path("/proc/self/exe", out) || read_path(PROGRAM_FILE, out)))
		*(char *)mempcpy(out, name ? name : "", name ? strnlen(name, PATH_MAX - 1) : 0) =
			'\0';
}

void module_anchor_path(char path[PATH_MAX])
{
	size_t size = strlen(path), room = PATH_MAX - size - 2;
	char *name = path + room + 1;
	ssize_t start;

	/* The vDSO has a name but no file. */
	if (path[0] == '/' || !strchr(path, '/') || size > PATH_MAX / 2)
		return;
	memmove(name, path, size + 1);
	start = readlink("/proc/thread-self/cwd", path, room);
	if (start > 0 && (size_t)start < room) {
		path[start++] = '/';
		name += strncmp(name, "./", 2) == 0 ? 2 : 0;
	} else {
		start = 0;
	}
	memmove(path + start, name, strlen(name) + 1);
}

/*
 * Some bytes of a file, or none. Files are read and not mapped: a mapping would count towards the
 * program's limits, and after mlockall it would bring the whole file into memory.
 */
static struct slice read_part(int fd, uint64_t offset, uint64_t size, struct buf *space)
{
	if (size > LARGEST_PART || offset > INT64_MAX || !buf_reserve(space, size) ||
	    pread(fd, space->data, size, (off_t)offset) != (ssize_t)size)
		return (struct slice){0};
	return (struct slice){space->data, size};
}

static bool read_header(int fd, Elf64_Ehdr *header)
{
	uint8_t bytes[sizeof *header];

	return pread(fd, bytes, sizeof bytes, 0) == sizeof bytes &&
	       elf_header((struct slice){bytes, sizeof bytes}, header);
}

static bool is_file_of(const struct loaded_module *module, int fd)
{
	struct buf segment_space = {0}, note_space = {0};
	struct build_id claimed = {0};
	struct slice segments = {0};
	Elf64_Phdr segment;
	Elf64_Ehdr header;
	bool same;

	if (read_header(fd, &header))
		segments = read_part(fd, header.e_phoff, header.e_phnum * sizeof segment,
				     &segment_space);
	for (size_t i = 0; !claimed.size && elf_segment(segments, i, &segment); i++)
		if (segment.p_type == PT_NOTE)
			claimed = elf_notes_build_id(
				read_part(fd, segment.p_offset, segment.p_filesz, &note_space),
				segment.p_align);
	same = segments.size && build_id_equal(&claimed, &module->build_id) &&
	       (claimed.size || hash64(segments.data, segments.size, 0) == module->layout);
	buf_free(&segment_space);
	buf_free(&note_space);
	return same;
}

static int open_if_same(const struct loaded_module *module, const char *path)
{
	int fd = mapping_open(path);

	if (fd < 0 || is_file_of(module, fd))
		return fd;
	close(fd);
	return -1;
}

static ssize_t read_piece(void *fd, uint64_t offset, void *out, size_t size)
{
	return pread(*(int *)fd, out, size, (off_t)offset);
}

struct build_id module_id_without_file(const struct loaded_module *module, const char *path)
{
	uint64_t stand_in = hash64(path, strlen(path), module->layout);

	return module->build_id.size
		       ? module->build_id
		       : elf_content_id((struct slice){(uint8_t *)&stand_in, sizeof stand_in});
}

int module_open(const struct loaded_module *module, const char *path, struct build_id *id)
{
	int fd = module->is_program ? open_if_same(module, PROGRAM_FILE) : -1;
	struct hash128 hash;

	if (fd < 0)
		fd = open_if_same(module, path);
	if (id)
		*id = fd >= 0 && !module->build_id.size && hash128_in_pieces(read_piece, &fd, &hash)
			      ? elf_id_of_hash(hash)
			      : module_id_without_file(module, path);
	return fd;
}

/* The name in the section .gnu_debuglink, or "". */
static void read_debug_link(int fd, char link[NAME_MAX + 1])
{
	static const char wanted[] = ".gnu_debuglink";
	struct buf section_space = {0}, name_space = {0};
	struct slice sections = {0}, names = {0};
	Elf64_Shdr section;
	Elf64_Ehdr header;

	link[0] = '\0';
	if (read_header(fd, &header) && header.e_shstrndx < header.e_shnum)
		sections = read_part(fd, header.e_shoff, header.e_shnum * sizeof section,
				     &section_space);
	if (sections.size) {
		memcpy(&section, sections.data + header.e_shstrndx * sizeof section,
		       sizeof section);
		names = read_part(fd, section.sh_offset, section.sh_size, &name_space);
	}
	for (size_t at = 0; names.size && at < sections.size && !link[0]; at += sizeof section) {
		memcpy(&section, sections.data + at, sizeof section);
		if (section.sh_name + sizeof wanted <= names.size &&
		    section.sh_type != SHT_NOBITS &&
		    memcmp(names.data + section.sh_name, wanted, sizeof wanted) == 0) {
			ssize_t size = pread(fd, link, MIN(section.sh_size, NAME_MAX),
					     (off_t)section.sh_offset);

			link[MAX(size, 0)] = '\0';
		}
	}
	buf_free(&section_space);
	buf_free(&name_space);
}

void module_visit_files(int fd, const char *path, module_file_visitor *visit, void *argument)
{
	size_t directory_size = (size_t)(text_basename(path) - path);
	char candidate[PATH_MAX], link[NAME_MAX + 1];

	if (fd < 0)
		return;
	read_debug_link(fd, link);
	visit(argument, fd, path);
	for (size_t i = 0; link[0] && !strchr(link, '/') && i < COUNT_OF(debug_link_places); i++) {
		char *end;

		if (strlen(debug_link_places[i].root) + directory_size +
			    strlen(debug_link_places[i].subdirectory) + strlen(link) >=
		    PATH_MAX)
			continue;
		end = mempcpy(stpcpy(candidate, debug_link_places[i].root), path, directory_size);
		stpcpy(stpcpy(end, debug_link_places[i].subdirectory), link);
		if (strcmp(candidate, path) != 0 && (fd = mapping_open(candidate)) >= 0)
			visit(argument, fd, candidate);
	}
}

struct attaching {
	struct stream *stream;
	uint64_t module;
};

static void attach(void *argument, int fd, const char *path)
{
	const struct attaching *to = argument;

	stream_attach_file(to->stream, to->module, own_fd_adopt(fd, to->stream->descriptor_floor),
			   path);
}

bool module_announce(struct stream *stream, uint64_t number, const struct build_id *id,
		     const char *path, struct own_fd file)
{
	struct wire_module module = {
		.id = number, .build_id = build_id_bytes(id), .path = slice_of_text(path)};

	if (!stream_define_module(stream, &module)) {
		own_fd_close(&file);
		return false;
	}
	module_visit_files(own_fd_get(&file), path, attach, &(struct attaching){stream, number});
	return true;
}
