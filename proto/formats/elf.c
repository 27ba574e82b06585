#include "proto/formats/elf.h"

#include <stdlib.h>

#include "proto/base/text.h"

struct build_id build_id_of(struct slice bytes)
{
	struct build_id id = {0};

	if (bytes.size && bytes.size <= sizeof id.bytes) {
		id.size = (uint8_t)bytes.size;
		memcpy(id.bytes, bytes.data, bytes.size);
	}
	return id;
}

struct build_id build_id_of_hex(const char *text)
{
	struct build_id id = {0};

	if (!text_is_hex(text) || strlen(text) % 2 || strlen(text) / 2 > WIRE_MAX_BUILD_ID)
		return id;
	for (; *text; text += 2)
		id.bytes[id.size++] = (uint8_t)strtoul((char[]){text[0], text[1], 0}, NULL, 16);
	return id;
}

static struct slice part_of(struct slice file, uint64_t offset, uint64_t size)
{
	struct cursor in = cursor_at(file, offset);

	return cursor_take(&in, size);
}

bool elf_header(struct slice file, Elf64_Ehdr *header)
{
	struct cursor in = cursor_over(file);

	cursor_copy(&in, header, sizeof *header);
	return memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 &&
	       header->e_ident[EI_CLASS] == ELFCLASS64 && header->e_ident[EI_DATA] == ELFDATA2LSB;
}

struct slice elf_segments(struct slice file)
{
	Elf64_Ehdr header;

	if (!elf_header(file, &header) || header.e_phentsize != sizeof(Elf64_Phdr))
		return (struct slice){0};
	return part_of(file, header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr));
}

bool elf_segment(struct slice segments, size_t index, Elf64_Phdr *segment)
{
	struct cursor in = cursor_at(segments, index * sizeof *segment);

	cursor_copy(&in, segment, sizeof *segment);
	return !in.failed;
}

bool elf_code_segment(struct slice file, Elf64_Phdr *segment)
{
	struct slice segments = elf_segments(file);

	for (size_t i = 0; elf_segment(segments, i, segment); i++)
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
			return true;
	return false;
}

static bool section_at(struct slice file, const Elf64_Ehdr *header, size_t index,
		       Elf64_Shdr *section)
{
	struct cursor in = cursor_at(file, header->e_shoff);

	cursor_take(&in, index * sizeof *section);
	cursor_copy(&in, section, sizeof *section);
	return index < header->e_shnum && !in.failed;
}

bool elf_section_at(struct slice file, size_t index, struct elf_section *section)
{
	Elf64_Ehdr header;
	Elf64_Shdr names;
	struct cursor name;

	if (!elf_header(file, &header) || !section_at(file, &header, header.e_shstrndx, &names) ||
	    !section_at(file, &header, index, &section->header))
		return false;
	name = cursor_at(part_of(file, names.sh_offset, names.sh_size), section->header.sh_name);
	section->name = name.left && memchr(name.at, '\0', name.left) ? (const char *)name.at : "";
	section->content =
		part_of(file, section->header.sh_offset,
			section->header.sh_type == SHT_NOBITS ? 0 : section->header.sh_size);
	return true;
}

struct slice elf_section(struct slice file, const char *name)
{
	struct elf_section section;

	for (size_t i = 0; elf_section_at(file, i, &section); i++)
		if (section.content.size && strcmp(section.name, name) == 0)
			return section.content;
	return (struct slice){0};
}

struct build_id elf_notes_build_id(struct slice notes, uint64_t alignment)
{
	const struct slice gnu = {(const uint8_t *)ELF_NOTE_GNU, sizeof ELF_NOTE_GNU};
	size_t mask = alignment == 8 ? 7 : 3;
	struct cursor in = cursor_over(notes);

	while (in.left) {
		struct slice owner, content;
		Elf64_Nhdr note;

		cursor_copy(&in, &note, sizeof note);
		owner = cursor_take(&in, note.n_namesz);
		cursor_take(&in, (in.left - notes.size) & mask);
		content = cursor_take(&in, note.n_descsz);
		if (note.n_type == NT_GNU_BUILD_ID && slice_equal(owner, gnu))
			return build_id_of(content);
		cursor_take(&in, (in.left - notes.size) & mask);
	}
	return (struct build_id){0};
}

struct build_id elf_build_id(struct slice file)
{
	struct slice segments = elf_segments(file);
	struct build_id id = {0};
	Elf64_Phdr segment;

	for (size_t i = 0; !id.size && elf_segment(segments, i, &segment); i++)
		if (segment.p_type == PT_NOTE)
			id = elf_notes_build_id(part_of(file, segment.p_offset, segment.p_filesz),
						segment.p_align);
	/*
	 * In a separate debug file the segments may not point at any content, so try the section
	 * too.
	 */
	return id.size ? id : elf_notes_build_id(elf_section(file, ".note.gnu.build-id"), 4);
}

struct build_id elf_id_of_hash(struct hash128 hash)
{
	const uint64_t big_endian[] = {__builtin_bswap64(hash.high), __builtin_bswap64(hash.low)};

	return build_id_of((struct slice){(const uint8_t *)big_endian, sizeof big_endian});
}

struct build_id elf_content_id(struct slice file)
{
	return elf_id_of_hash(hash128(file.data, file.size));
}

struct build_id elf_module_id(struct slice file)
{
	struct build_id id = elf_build_id(file);

	return id.size ? id : elf_content_id(file);
}

const char *elf_debug_link(struct slice file, uint32_t *crc)
{
	struct slice link = elf_section(file, ".gnu_debuglink");

	if (link.size <= sizeof *crc || !memchr(link.data, '\0', link.size - sizeof *crc))
		return NULL;
	memcpy(crc, link.data + link.size - sizeof *crc, sizeof *crc);
	return (const char *)link.data;
}

bool elf_is_debug_part(struct slice file)
{
	Elf64_Ehdr header;

	return elf_header(file, &header) && (header.e_type == ET_REL || header.e_type == ET_NONE) &&
	       (elf_section(file, ".debug_info.dwo").size ||
		((elf_build_id(file).size || elf_section(file, ".debug_sup").size) &&
		 !elf_section(file, ".text").size));
}
