#include "client/lib/module_file.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <sys/auxv.h>

#include "proto/base/hash.h"
#include "proto/base/text.h"
#include "proto/transport/mapping.h"

#define PROGRAM_FILE "/proc/thread-self/exe"
#define DELETED_MARK " (deleted)"
#define SMALLEST_PAGE 4096

static struct slice loaded_segments(const struct dl_find_object *found, bool is_program)
{
	/*
	 * For a program with gaps between its segments, the mapping found may be any one of them.
	 */
	if (is_program)
		return (struct slice){(const uint8_t *)getauxval(AT_PHDR),
				      getauxval(AT_PHNUM) * sizeof(Elf64_Phdr)};
	return elf_segments((struct slice){found->dlfo_map_start, SMALLEST_PAGE});
}

struct link_map *module_loaded_at(const void *address, struct loaded_module *module)
{
	struct dl_find_object found;
	struct slice segments;
	Elf64_Phdr segment;

	if (_dl_find_object((void *)address, &found) != 0 || !found.dlfo_link_map)
		return NULL;
	memset(module, 0, sizeof *module);
	module->bias = found.dlfo_link_map->l_addr;
	module->is_program = !found.dlfo_link_map->l_name[0];
	segments = loaded_segments(&found, module->is_program);
	module->layout = hash64(segments.data, segments.size, 0);
	for (size_t i = 0; !module->build_id.size && elf_segment(segments, i, &segment); i++) {
		struct slice notes = {(const uint8_t *)(module->bias + segment.p_vaddr),
				      segment.p_memsz};

		if (segment.p_type == PT_NOTE)
			module->build_id = elf_notes_build_id(notes, segment.p_align);
	}
	return found.dlfo_link_map;
}

void module_path(const struct link_map *map, char out[PATH_MAX])
{
	ssize_t size = map->l_name[0] ? -1 : readlink(PROGRAM_FILE, out, PATH_MAX - 1);
	ssize_t mark = strlen(DELETED_MARK);

	if (size < 0) {
		const char *name =
			map->l_name[0] ? map->l_name : (const char *)getauxval(AT_EXECFN);

		size = name ? (ssize_t)strnlen(name, PATH_MAX - 1) : 0;
		if (size)
			memcpy(out, name, (size_t)size);
	} else if (size > mark && memcmp(out + size - mark, DELETED_MARK, (size_t)mark) == 0) {
		size -= mark;
	}
	out[size] = '\0';
}

static int open_if_same(const struct loaded_module *module, const char *path, struct build_id *id)
{
	int fd = mapping_open(path);
	struct slice file = mapping_of(fd);
	struct slice segments = elf_segments(file);
	struct build_id claimed = elf_build_id(file);
	bool same = segments.size && build_id_equal(&claimed, &module->build_id) &&
		    (claimed.size || hash64(segments.data, segments.size, 0) == module->layout);

	if (same)
		*id = elf_module_id(file);
	mapping_free(file);
	if (!same && fd >= 0)
		close(fd);
	return same ? fd : -1;
}

int module_open(const struct loaded_module *module, const char *path, struct build_id *id)
{
	int fd = module->is_program ? open_if_same(module, PROGRAM_FILE, id) : -1;
	uint64_t stand_in;

	if (fd < 0)
		fd = open_if_same(module, path, id);
	if (fd >= 0)
		return fd;
	stand_in = hash64(path, strlen(path), module->layout);
	*id = module->build_id.size
		      ? module->build_id
		      : elf_content_id((struct slice){(uint8_t *)&stand_in, sizeof stand_in});
	return -1;
}

/* The places where gdb looks, in its order. The daemon checks that the file belongs. */
static void attach_debug_files(struct stream *stream, uint64_t number, const char *path,
			       const char *link)
{
	static const struct {
		const char *root, *subdirectory;
	} places[] = {{"", ""}, {"", ".debug/"}, {"/usr/lib/debug", ""}};
	int directory_size = (int)(text_basename(path) - path);
	char candidate[PATH_MAX];

	for (size_t i = 0; i < COUNT_OF(places); i++) {
		int fd;

		if (snprintf(candidate, sizeof candidate, "%s%.*s%s%s", places[i].root,
			     directory_size, path, places[i].subdirectory, link) >= PATH_MAX ||
		    strcmp(candidate, path) == 0 || (fd = mapping_open(candidate)) < 0)
			continue;
		stream_attach_file(stream, number, own_fd_adopt(fd, stream->descriptor_floor),
				   candidate);
	}
}

bool module_announce(struct stream *stream, uint64_t number, const struct build_id *id,
		     const char *path, struct own_fd file)
{
	struct wire_module module = {
		.id = number, .build_id = build_id_bytes(id), .path = slice_of_text(path)};
	struct slice content;
	const char *link;
	uint32_t crc;

	if (!stream_define_module(stream, &module)) {
		own_fd_close(&file);
		return false;
	}
	content = mapping_of(own_fd_get(&file));
	if (file.held)
		stream_attach_file(stream, number, file, path);
	link = elf_debug_link(content, &crc);
	if (link && !strchr(link, '/'))
		attach_debug_files(stream, number, path, link);
	mapping_free(content);
	return true;
}
