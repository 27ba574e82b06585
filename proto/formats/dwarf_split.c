#include "proto/formats/dwarf_split.h"

#include <dwarf.h>

/* After their initial length, DWARF 5's tables of offsets have headers of these sizes. */
#define STR_OFFSETS_HEADER 4
#define RNGLISTS_HEADER 8

/* The first file that has a unit keeps it. */
static void add_unit(struct table *units, struct split_unit unit)
{
	bool added;
	struct split_unit *entry = table_insert(units, &unit.key, &added);

	need_memory(entry);
	if (added)
		*entry = unit;
}

static uint64_t word_at(struct slice words, uint64_t index, size_t size)
{
	struct cursor in = cursor_at(words, index * size);

	return cursor_fixed(&in, size);
}

/* DWARF_SECTION_COUNT for a column that is not needed. */
static enum dwarf_section section_of_column(uint64_t column, uint64_t version)
{
	switch (column) {
	case DW_SECT_INFO:
		return DWARF_INFO;
	case DW_SECT_ABBREV:
		return DWARF_ABBREV;
	case DW_SECT_STR_OFFSETS:
		return DWARF_STR_OFFSETS;
	default:
		return column == DW_SECT_RNGLISTS && version == 5 ? DWARF_RNGLISTS
								  : DWARF_SECTION_COUNT;
	}
}

/* A package's index is a hash table of ids, whose rows say where each unit's parts lie. */
static bool add_package(struct table *units, struct split_unit whole, struct cursor in)
{
	uint64_t version = cursor_fixed(&in, 4), columns = cursor_fixed(&in, 4);
	uint64_t row_count = cursor_fixed(&in, 4), slots = cursor_fixed(&in, 4);
	struct slice ids = cursor_take(&in, 8 * slots), rows = cursor_take(&in, 4 * slots);
	struct slice titles = cursor_take(&in, 4 * columns);
	struct slice offsets = cursor_take(&in, 4 * columns * row_count);
	struct slice sizes = cursor_take(&in, 4 * columns * row_count);

	if (in.failed || (version != 2 && version != 5) || columns > DW_SECT_RNGLISTS)
		return false;
	for (uint64_t slot = 0; slot < slots; slot++) {
		uint64_t row = word_at(rows, slot, 4);
		struct split_unit unit = whole;

		if (!row || row > row_count)
			continue;
		unit.key = word_at(ids, slot, 8);
		for (uint64_t i = 0, cell = (row - 1) * columns; i < columns; i++, cell++) {
			enum dwarf_section kind = section_of_column(word_at(titles, i, 4), version);
			struct cursor part;

			if (kind == DWARF_SECTION_COUNT)
				continue;
			part = cursor_at(whole.sections[kind], word_at(offsets, cell, 4));
			unit.sections[kind] = cursor_take(&part, word_at(sizes, cell, 4));
		}
		add_unit(units, unit);
	}
	return true;
}

static void add_loose(struct table *units, struct split_unit whole, struct dwarf_file *file)
{
	struct dwarf_entry root;

	whole.sections[DWARF_INFO] = file->sections[DWARF_INFO];
	dwarf_file_list_units(file);
	for (size_t i = 0; i < BUF_COUNT(&file->units, struct dwarf_unit); i++) {
		struct dwarf_unit *unit = &BUF_ITEMS(&file->units, struct dwarf_unit)[i];

		/* Before DWARF 5, the id is an attribute. */
		if (unit->version >= 5 || dwarf_unit_root(unit, &root)) {
			whole.key = unit->dwo_id;
			add_unit(units, whole);
		}
	}
	dwarf_file_free(file);
}

void split_units_add(struct table *units, struct slice elf, size_t source, struct buf *blocks,
		     const char **damage)
{
	struct slice index = elf_debug_section(elf, "cu_index", &(size_t){0}, blocks, damage);
	struct split_unit whole = {.source = source};
	struct dwarf_file file = {.damage = damage};
	size_t next = 0;

	dwarf_file_read_sections(&file, elf, ".dwo", blocks);
	memcpy(whole.sections, file.sections, sizeof whole.sections);
	if (index.size) {
		if (!add_package(units, whole, cursor_over(index)))
			*damage = "the index of a .dwp file is damaged";
		return;
	}
	/* With -fdebug-types-section, gcc gives each type a section of the same name. */
	while ((file.sections[DWARF_INFO] =
			elf_debug_section(elf, "info.dwo", &next, blocks, damage))
		       .size)
		add_loose(units, whole, &file);
}

struct dwarf_unit *split_unit_open(const struct split_unit *split, struct dwarf_file *file,
				   struct dwarf_unit *skeleton)
{
	struct dwarf_entry root, skeleton_root;
	struct dwarf_unit *found = NULL;

	*file = (struct dwarf_file){.damage = skeleton->file->damage};
	memcpy(file->sections, skeleton->file->sections, sizeof file->sections);
	memcpy(file->sections, split->sections, sizeof split->sections);
	if (!dwarf_unit_root(skeleton, &skeleton_root))
		return NULL;
	dwarf_file_list_units(file);
	for (size_t i = 0; i < BUF_COUNT(&file->units, struct dwarf_unit); i++) {
		struct dwarf_unit *unit = &BUF_ITEMS(&file->units, struct dwarf_unit)[i];
		uint64_t length_size = unit->offset_size == 8 ? 12 : 4;

		unit->has_bases = true;
		unit->base_address = skeleton->base_address;
		unit->addr_base = skeleton->addr_base;
		unit->ranges_base = skeleton_root.at[AT_GNU_RANGES_BASE].number;
		unit->str_offsets_base = unit->version >= 5 ? length_size + STR_OFFSETS_HEADER : 0;
		unit->rnglists_base = length_size + RNGLISTS_HEADER;
		/* In a package of DWARF 4, only the index needs to have the id. */
		if (!found || (dwarf_unit_root(unit, &root) && unit->dwo_id == skeleton->dwo_id))
			found = unit;
	}
	return found;
}
