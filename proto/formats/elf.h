/* Reads the parts of 64-bit ELF that identify a module. Every offset in the file is checked. */
#pragma once

#include <elf.h>

#include "proto/base/buf.h"
#include "proto/base/cursor.h"
#include "proto/base/hash.h"
#include "proto/model/limits.h"
#include "proto/model/record.h"

struct build_id {
	uint8_t size; /* 0: none */
	uint8_t bytes[WIRE_MAX_BUILD_ID];
};

#define BUILD_ID_TEXT_SIZE (2 * WIRE_MAX_BUILD_ID + 1)

/*
 * Unused bytes are zeroed, so that an id can be a hash key. An id that is too long becomes empty.
 */
struct build_id build_id_of(struct slice bytes);
/* Empty if the text is no build id. */
struct build_id build_id_of_hex(const char *text);

static inline struct slice build_id_bytes(const struct build_id *id)
{
	return (struct slice){id->bytes, id->size};
}

static inline bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
	return slice_equal(build_id_bytes(a), build_id_bytes(b));
}

bool elf_header(struct slice file, Elf64_Ehdr *header);

/* The program header table as bytes, and one entry of it. */
struct slice elf_segments(struct slice file);
bool elf_segment(struct slice segments, size_t index, Elf64_Phdr *segment);

/* The first executable segment that is loaded. */
bool elf_code_segment(struct slice file, Elf64_Phdr *segment);

struct elf_section {
	Elf64_Shdr header;
	const char *name;
	struct slice content; /* empty if the file does not hold it */
};

/* False past the last section. */
bool elf_section_at(struct slice file, size_t index, struct elf_section *section);

/* A section's content; empty if the file has none by that name. */
struct slice elf_section(struct slice file, const char *name);

/* The GNU build id among the notes of one segment or section. */
struct build_id elf_notes_build_id(struct slice notes, uint64_t alignment);
struct build_id elf_build_id(struct slice file);

/* The id of something that has no build id: the XXH3-128 of its bytes. */
struct build_id elf_content_id(struct slice file);
struct build_id elf_id_of_hash(struct hash128 hash);

/* What a module is known by: its build id, or else its content id. */
struct build_id elf_module_id(struct slice file);

/* The file name in .gnu_debuglink, or NULL, and the CRC-32 of that file. */
const char *elf_debug_link(struct slice file, uint32_t *crc);

/* Whether this is a .dwo, a .dwp or dwz's shared file: DWARF that is not of one module. */
bool elf_is_debug_part(struct slice file);
