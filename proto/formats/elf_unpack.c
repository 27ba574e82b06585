#include "proto/formats/elf_unpack.h"

#include <stdlib.h>
#include <zlib.h>
#include <zstd.h>

/* glibc 2.36 does not define ELFCOMPRESS_ZSTD. */
#define COMPRESSED_WITH_ZSTD 2
/* zlib cannot do better than 1,032 to 1, and real DWARF stays below 50 with either method. */
#define GREATEST_RATIO 2048

void need_memory(bool has_memory)
{
	if (!has_memory)
		exit(1);
}

static bool find(struct slice file, const char *wanted, size_t *index, struct elf_section *section)
{
	while (elf_section_at(file, (*index)++, section)) {
		const char *name = section->name + (strncmp(section->name, ".z", 2) == 0);

		if (section->content.size && name[0] && strncmp(name + 1, "debug_", 6) == 0 &&
		    strcmp(name + 7, wanted) == 0)
			return true;
	}
	return false;
}

bool elf_has_debug_section(struct slice file, const char *name)
{
	return find(file, name, &(size_t){0}, &(struct elf_section){0});
}

static bool inflate_all(unsigned method, struct cursor in, uint8_t *out, size_t size)
{
	uLongf inflated = size;

	if (method == COMPRESSED_WITH_ZSTD)
		return ZSTD_decompress(out, size, in.at, in.left) == size;
	return uncompress(out, &inflated, in.at, in.left) == Z_OK && inflated == size;
}

struct slice elf_debug_section(struct slice file, const char *name, size_t *index,
			       struct buf *blocks, const char **damage)
{
	Elf64_Chdr packing = {.ch_type = ELFCOMPRESS_ZLIB};
	struct elf_section section;
	struct cursor in;
	uint8_t *block = NULL;

	if (!find(file, name, index, &section))
		return (struct slice){0};
	in = cursor_over(section.content);
	if (section.header.sh_flags & SHF_COMPRESSED)
		cursor_copy(&in, &packing, sizeof packing);
	else if (section.name[1] == 'z' && slice_equal(cursor_take(&in, 4), slice_of_text("ZLIB")))
		packing.ch_size = __builtin_bswap64(cursor_fixed(&in, 8));
	else
		return section.content;
	if (packing.ch_type != ELFCOMPRESS_ZLIB && packing.ch_type != COMPRESSED_WITH_ZSTD) {
		*damage = "a section is compressed with neither zlib nor zstd";
		return (struct slice){0};
	}
	if (packing.ch_size / GREATEST_RATIO < in.left) {
		need_memory(buf_push(blocks, &block, sizeof block));
		block = BUF_ITEMS(blocks, uint8_t *)[BUF_COUNT(blocks, uint8_t *) - 1] =
			malloc(packing.ch_size + 1);
		need_memory(block);
		if (inflate_all(packing.ch_type, in, block, packing.ch_size))
			return (struct slice){block, packing.ch_size};
	}
	*damage = "a compressed section is damaged";
	return (struct slice){0};
}
