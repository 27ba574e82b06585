#include "proto/formats/dwarf_units.h"

#include <dwarf.h>
#include <stdio.h>
#include <stdlib.h>

/* Compilers number a unit's abbreviations from 1, without gaps. */
#define MAX_ABBREVIATIONS (1 << 18)

struct abbreviation {
	uint32_t tag, first, count; /* the latter two within the unit's specifications */
	bool has_children, has_code;
};

struct specification {
	int64_t constant;
	uint32_t form, attribute;
};

void dwarf_file_read_sections(struct dwarf_file *file, struct slice elf, const char *suffix,
			      struct buf *blocks)
{
	static const char *const names[] = {"info", "abbrev",	"str",	"str_offsets", "rnglists",
					    "line", "line_str", "addr", "ranges"};
	char name[32];

	for (size_t i = 0; i < (suffix[0] ? DWARF_LINE : DWARF_SECTION_COUNT); i++) {
		snprintf(name, sizeof name, "%s%s", names[i], suffix);
		file->sections[i] =
			elf_debug_section(elf, name, &(size_t){0}, blocks, file->damage);
	}
}

struct cursor dwarf_take_contribution(struct cursor *in, uint8_t *offset_size)
{
	uint64_t size = cursor_fixed(in, 4);
	struct cursor content;

	*offset_size = size == UINT32_MAX ? 8 : 4;
	content = cursor_over(cursor_take(in, *offset_size == 8 ? cursor_fixed(in, 8) : size));
	content.failed = in->failed;
	return content;
}

static bool read_header(struct cursor *in, struct dwarf_unit *unit)
{
	unit->version = (uint8_t)cursor_fixed(in, 2);
	if (unit->version >= 5) {
		unit->type = (uint8_t)cursor_fixed(in, 1);
		unit->address_size = (uint8_t)cursor_fixed(in, 1);
		unit->abbrev_offset = cursor_fixed(in, unit->offset_size);
	} else {
		unit->type = DW_UT_compile;
		unit->abbrev_offset = cursor_fixed(in, unit->offset_size);
		unit->address_size = (uint8_t)cursor_fixed(in, 1);
	}
	if (unit->type == DW_UT_skeleton || unit->type == DW_UT_split_compile)
		unit->dwo_id = cursor_fixed(in, 8);
	return !in->failed && unit->version >= 2 && unit->version <= 5 &&
	       (unit->address_size == 4 || unit->address_size == 8);
}

void dwarf_file_list_units(struct dwarf_file *file)
{
	struct slice info = file->sections[DWARF_INFO];
	struct cursor in = cursor_over(info);

	while (in.left) {
		struct dwarf_unit unit = {.file = file, .offset = info.size - in.left};
		struct cursor content = dwarf_take_contribution(&in, &unit.offset_size);

		if (!content.left && !content.failed)
			continue;
		if (!read_header(&content, &unit)) {
			*file->damage = "a unit is damaged, or is not of DWARF 2 to 5";
			continue;
		}
		unit.end = info.size - in.left;
		unit.first_entry = unit.end - content.left;
		if (unit.type != DW_UT_type && unit.type != DW_UT_split_type)
			need_memory(buf_push(&file->units, &unit, sizeof unit));
	}
}

void dwarf_unit_forget(struct dwarf_unit *unit)
{
	buf_free(&unit->abbreviations);
	buf_free(&unit->specifications);
}

void dwarf_file_free(struct dwarf_file *file)
{
	for (size_t i = 0; i < BUF_COUNT(&file->units, struct dwarf_unit); i++)
		dwarf_unit_forget(&BUF_ITEMS(&file->units, struct dwarf_unit)[i]);
	buf_free(&file->units);
}

static enum dwarf_attribute attribute_named(uint64_t name)
{
	static const uint8_t standard[] = {
		[DW_AT_name] = AT_NAME,
		[DW_AT_linkage_name] = AT_LINKAGE_NAME,
		[DW_AT_decl_line] = AT_DECL_LINE,
		[DW_AT_abstract_origin] = AT_ORIGIN,
		[DW_AT_specification] = AT_ORIGIN,
		[DW_AT_low_pc] = AT_LOW_PC,
		[DW_AT_high_pc] = AT_HIGH_PC,
		[DW_AT_ranges] = AT_RANGES,
		[DW_AT_call_file] = AT_CALL_FILE,
		[DW_AT_call_line] = AT_CALL_LINE,
		[DW_AT_call_column] = AT_CALL_COLUMN,
		[DW_AT_comp_dir] = AT_COMP_DIR,
		[DW_AT_stmt_list] = AT_STMT_LIST,
		[DW_AT_dwo_name] = AT_DWO_NAME,
		[DW_AT_addr_base] = AT_ADDR_BASE,
		[DW_AT_str_offsets_base] = AT_STR_OFFSETS_BASE,
		[DW_AT_rnglists_base] = AT_RNGLISTS_BASE,
	};

	switch (name) {
	case DW_AT_MIPS_linkage_name:
		return AT_LINKAGE_NAME;
	case DW_AT_GNU_dwo_name:
		return AT_DWO_NAME;
	case DW_AT_GNU_dwo_id:
		return AT_DWO_ID;
	case DW_AT_GNU_addr_base:
		return AT_ADDR_BASE;
	case DW_AT_GNU_ranges_base:
		return AT_GNU_RANGES_BASE;
	default:
		return name < COUNT_OF(standard) ? standard[name] : AT_OTHER;
	}
}

static struct abbreviation read_abbreviation(struct cursor *in, struct buf *specifications)
{
	struct abbreviation read = {
		.tag = (uint32_t)cursor_varint(in),
		.first = (uint32_t)BUF_COUNT(specifications, struct specification)};

	read.has_children = cursor_fixed(in, 1);
	for (;; read.count++) {
		struct specification next = {.attribute = attribute_named(cursor_varint(in))};

		if (!(next.form = (uint32_t)cursor_varint(in)))
			return read;
		if (next.form == DW_FORM_implicit_const)
			next.constant = dwarf_signed(in);
		read.has_code |= next.attribute == AT_HIGH_PC || next.attribute == AT_RANGES;
		need_memory(buf_push(specifications, &next, sizeof next));
	}
}

static void read_abbreviations(struct dwarf_unit *unit)
{
	struct cursor in = cursor_at(unit->file->sections[DWARF_ABBREV], unit->abbrev_offset);
	struct buf *all = &unit->abbreviations;
	const struct abbreviation none = {0};

	need_memory(buf_push(all, &none, sizeof none));
	for (uint64_t code; (code = cursor_varint(&in)) && code < MAX_ABBREVIATIONS;) {
		struct abbreviation read = read_abbreviation(&in, &unit->specifications);

		while (all->size <= code * sizeof read)
			need_memory(buf_push(all, &none, sizeof none));
		memcpy(all->data + code * sizeof read, &read, sizeof read);
	}
}

struct cursor dwarf_unit_cursor(const struct dwarf_unit *unit, uint64_t offset)
{
	return cursor_at((struct slice){unit->file->sections[DWARF_INFO].data, unit->end}, offset);
}

uint64_t dwarf_unit_offset(const struct dwarf_unit *unit, const struct cursor *in)
{
	return unit->end - in->left;
}

bool dwarf_read_entry(struct dwarf_unit *unit, struct cursor *in, bool only_code,
		      struct dwarf_entry *entry)
{
	uint64_t code = cursor_varint(in);
	struct abbreviation shape = {0};
	bool keeps;

	if (UNLIKELY(!unit->abbreviations.size))
		read_abbreviations(unit);
	if (code < BUF_COUNT(&unit->abbreviations, struct abbreviation))
		shape = BUF_ITEMS(&unit->abbreviations, struct abbreviation)[code];
	if (code && !shape.tag)
		cursor_fail(in);
	entry->tag = shape.tag;
	entry->has_children = shape.has_children;
	entry->at[AT_HIGH_PC].form = entry->at[AT_RANGES].form = 0;
	if ((keeps = shape.has_code || !only_code))
		memset(entry->at, 0, sizeof entry->at);
	for (uint32_t i = shape.first; i < shape.first + shape.count; i++) {
		const struct specification *each =
			&BUF_ITEMS(&unit->specifications, struct specification)[i];
		struct dwarf_value value = {(uint64_t)each->constant, each->form};

		if (each->form != DW_FORM_implicit_const)
			value = dwarf_read_value(unit, in, each->form);
		if (keeps)
			entry->at[each->attribute] = value;
	}
	if (in->failed)
		*unit->file->damage = "an entry of .debug_info is damaged, or has an unknown form";
	return !in->failed;
}

bool dwarf_unit_root(struct dwarf_unit *unit, struct dwarf_entry *root)
{
	struct cursor in = dwarf_unit_cursor(unit, unit->first_entry);

	if (!dwarf_read_entry(unit, &in, false, root))
		return false;
	if (root->at[AT_DWO_ID].form)
		unit->dwo_id = root->at[AT_DWO_ID].number;
	if (!unit->has_bases) {
		unit->has_bases = true;
		unit->addr_base = root->at[AT_ADDR_BASE].number;
		unit->str_offsets_base = root->at[AT_STR_OFFSETS_BASE].number;
		unit->rnglists_base = root->at[AT_RNGLISTS_BASE].number;
		unit->base_address = dwarf_address(unit, root->at[AT_LOW_PC]);
	}
	return true;
}

static int by_extent(const void *offset, const void *element)
{
	const struct dwarf_unit *unit = element;

	return *(const uint64_t *)offset < unit->offset ? -1
							: *(const uint64_t *)offset >= unit->end;
}

static struct dwarf_unit *unit_at(const struct dwarf_file *file, uint64_t offset)
{
	if (!file || !file->units.size)
		return NULL;
	return bsearch(&offset, file->units.data, BUF_COUNT(&file->units, struct dwarf_unit),
		       sizeof(struct dwarf_unit), by_extent);
}

struct dwarf_unit *dwarf_follow(struct dwarf_unit *unit, struct dwarf_value reference,
				struct dwarf_entry *entry)
{
	uint64_t offset = reference.number;
	struct cursor in;

	if (reference.form >= DW_FORM_ref1 && reference.form <= DW_FORM_ref_udata)
		offset += unit->offset;
	else if (reference.form == DW_FORM_ref_addr)
		unit = unit_at(unit->file, offset);
	else if (reference.form == DW_FORM_GNU_ref_alt || reference.form == DW_FORM_ref_sup4 ||
		 reference.form == DW_FORM_ref_sup8)
		unit = unit_at(unit->file->shared, offset);
	else
		return NULL;
	if (!unit || (!unit->has_bases && !dwarf_unit_root(unit, entry)))
		return NULL;
	in = dwarf_unit_cursor(unit, offset);
	return dwarf_read_entry(unit, &in, false, entry) ? unit : NULL;
}
