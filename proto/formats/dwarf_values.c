/* The forms of DWARF's attributes, and the texts, addresses and ranges that they stand for. */
#include <dwarf.h>

#include "proto/formats/dwarf_units.h"

int64_t dwarf_signed(struct cursor *in)
{
	uint64_t value = 0, byte;
	unsigned shift = 0;

	do {
		byte = cursor_fixed(in, 1);
		if (shift < 64) {
			value |= (byte & 0x7f) << shift;
			shift += 7;
		}
	} while (byte & 0x80);
	return (int64_t)(shift < 64 && byte & 0x40 ? value | UINT64_MAX << shift : value);
}

/* Any form that is not a plain number. A text in place has its address as its number. */
static uint64_t read_other(struct cursor *in, uint64_t form)
{
	const uint8_t *start = in->at;

	switch (form) {
	case DW_FORM_string:
		cursor_take(in, in->left ? strnlen((const char *)start, in->left) + 1 : 1);
		return in->failed ? 0 : (uintptr_t)start;
	case DW_FORM_block:
	case DW_FORM_exprloc:
		return cursor_sized(in).size;
	case DW_FORM_block1:
		return cursor_take(in, cursor_fixed(in, 1)).size;
	case DW_FORM_block2:
		return cursor_take(in, cursor_fixed(in, 2)).size;
	case DW_FORM_block4:
		return cursor_take(in, cursor_fixed(in, 4)).size;
	case DW_FORM_data16:
		return cursor_take(in, 16).size;
	case DW_FORM_flag_present:
		return 1;
	case DW_FORM_sdata:
		return (uint64_t)dwarf_signed(in);
	default:
		cursor_fail(in);
		return 0;
	}
}

static uint64_t read_sized(struct cursor *in, uint8_t size)
{
	return size == 4 ? cursor_fixed(in, 4) : cursor_fixed(in, 8);
}

static uint64_t read_number(const struct dwarf_unit *unit, struct cursor *in, uint64_t form)
{
	switch (form) {
	case DW_FORM_data1:
	case DW_FORM_ref1:
	case DW_FORM_flag:
	case DW_FORM_strx1:
	case DW_FORM_addrx1:
		return cursor_fixed(in, 1);
	case DW_FORM_data2:
	case DW_FORM_ref2:
	case DW_FORM_strx2:
	case DW_FORM_addrx2:
		return cursor_fixed(in, 2);
	case DW_FORM_strx3:
	case DW_FORM_addrx3:
		return cursor_fixed(in, 3);
	case DW_FORM_data4:
	case DW_FORM_ref4:
	case DW_FORM_ref_sup4:
	case DW_FORM_strx4:
	case DW_FORM_addrx4:
		return cursor_fixed(in, 4);
	case DW_FORM_data8:
	case DW_FORM_ref8:
	case DW_FORM_ref_sup8:
	case DW_FORM_ref_sig8:
		return cursor_fixed(in, 8);
	case DW_FORM_addr:
		return read_sized(in, unit->address_size);
	case DW_FORM_ref_addr:
		return read_sized(in, unit->version == 2 ? unit->address_size : unit->offset_size);
	case DW_FORM_strp:
	case DW_FORM_line_strp:
	case DW_FORM_strp_sup:
	case DW_FORM_sec_offset:
	case DW_FORM_GNU_ref_alt:
	case DW_FORM_GNU_strp_alt:
		return read_sized(in, unit->offset_size);
	case DW_FORM_udata:
	case DW_FORM_ref_udata:
	case DW_FORM_strx:
	case DW_FORM_addrx:
	case DW_FORM_loclistx:
	case DW_FORM_rnglistx:
	case DW_FORM_GNU_addr_index:
	case DW_FORM_GNU_str_index:
		return cursor_varint(in);
	default:
		return read_other(in, form);
	}
}

struct dwarf_value dwarf_read_value(const struct dwarf_unit *unit, struct cursor *in, uint64_t form)
{
	if (UNLIKELY(form == DW_FORM_indirect))
		form = cursor_varint(in);
	return (struct dwarf_value){read_number(unit, in, form), (unsigned)form};
}

const char *dwarf_text_at(struct slice section, uint64_t offset)
{
	if (offset >= section.size || !section.data[offset] ||
	    !memchr(section.data + offset, '\0', section.size - offset))
		return NULL;
	return (const char *)section.data + offset;
}

/* An item of one of the tables of offsets or addresses; UINT64_MAX if there is none. */
static uint64_t table_item(const struct dwarf_unit *unit, enum dwarf_section section, uint64_t base,
			   uint64_t index, uint8_t size)
{
	struct cursor in = cursor_at(unit->file->sections[section], base + index * size);
	uint64_t item = read_sized(&in, size);

	return in.failed ? UINT64_MAX : item;
}

const char *dwarf_text(const struct dwarf_unit *unit, struct dwarf_value value)
{
	const struct dwarf_file *file = unit->file;
	const char *in_place = (const char *)(uintptr_t)value.number;

	switch (value.form) {
	case DW_FORM_string:
		return in_place && in_place[0] ? in_place : NULL;
	case DW_FORM_strp:
		return dwarf_text_at(file->sections[DWARF_STR], value.number);
	case DW_FORM_line_strp:
		return dwarf_text_at(file->sections[DWARF_LINE_STR], value.number);
	case DW_FORM_strp_sup:
	case DW_FORM_GNU_strp_alt:
		return file->shared ? dwarf_text_at(file->shared->sections[DWARF_STR], value.number)
				    : NULL;
	case DW_FORM_strx:
	case DW_FORM_strx1 ... DW_FORM_strx4:
	case DW_FORM_GNU_str_index:
		return dwarf_text_at(file->sections[DWARF_STR],
				     table_item(unit, DWARF_STR_OFFSETS, unit->str_offsets_base,
						value.number, unit->offset_size));
	default:
		return NULL;
	}
}

static uint64_t indexed_address(const struct dwarf_unit *unit, uint64_t index)
{
	return table_item(unit, DWARF_ADDR, unit->addr_base, index, unit->address_size);
}

static bool is_address_index(unsigned form)
{
	return form == DW_FORM_addrx || form == DW_FORM_GNU_addr_index ||
	       (form >= DW_FORM_addrx1 && form <= DW_FORM_addrx4);
}

uint64_t dwarf_address(const struct dwarf_unit *unit, struct dwarf_value value)
{
	return is_address_index(value.form) ? indexed_address(unit, value.number) : value.number;
}

/* The list of DWARF 2 to 4. */
static void each_pair(const struct dwarf_unit *unit, uint64_t offset, dwarf_range_visitor *visit,
		      void *argument)
{
	struct cursor in =
		cursor_at(unit->file->sections[DWARF_RANGES], unit->ranges_base + offset);
	uint64_t base = unit->base_address;

	for (;;) {
		uint64_t low = read_sized(&in, unit->address_size);
		uint64_t high = read_sized(&in, unit->address_size);

		if (in.failed || (!low && !high))
			return;
		if (low == (unit->address_size == 8 ? UINT64_MAX : UINT32_MAX))
			base = high;
		else if (base + low >= base)
			visit(argument, base + low, base + high);
	}
}

static uint64_t read_list_address(const struct dwarf_unit *unit, struct cursor *in, uint64_t kind)
{
	return kind <= DW_RLE_startx_length ? indexed_address(unit, cursor_varint(in))
					    : read_sized(in, unit->address_size);
}

/* The list of DWARF 5. */
static void each_listed(const struct dwarf_unit *unit, uint64_t offset, dwarf_range_visitor *visit,
			void *argument)
{
	struct cursor in = cursor_at(unit->file->sections[DWARF_RNGLISTS], offset);
	uint64_t base = unit->base_address, kind, low, high;

	while ((kind = cursor_fixed(&in, 1)) != DW_RLE_end_of_list && kind <= DW_RLE_start_length) {
		if (kind == DW_RLE_base_addressx || kind == DW_RLE_base_address) {
			base = read_list_address(unit, &in, kind);
			continue;
		}
		if (kind == DW_RLE_offset_pair) {
			low = base + cursor_varint(&in);
			high = base + cursor_varint(&in);
			if (low < base)
				continue;
		} else {
			low = read_list_address(unit, &in, kind);
			high = kind == DW_RLE_startx_endx || kind == DW_RLE_start_end
				       ? read_list_address(unit, &in, kind)
				       : low + cursor_varint(&in);
		}
		if (!in.failed)
			visit(argument, low, high);
	}
}

void dwarf_each_range(const struct dwarf_unit *unit, const struct dwarf_entry *entry,
		      dwarf_range_visitor *visit, void *argument)
{
	struct dwarf_value high = entry->at[AT_HIGH_PC], ranges = entry->at[AT_RANGES];

	if (high.form) {
		uint64_t low = dwarf_address(unit, entry->at[AT_LOW_PC]);
		bool is_size = high.form != DW_FORM_addr && !is_address_index(high.form);

		visit(argument, low, is_size ? low + high.number : dwarf_address(unit, high));
	} else if (ranges.form == DW_FORM_rnglistx) {
		each_listed(unit,
			    unit->rnglists_base + table_item(unit, DWARF_RNGLISTS,
							     unit->rnglists_base, ranges.number,
							     unit->offset_size),
			    visit, argument);
	} else if (ranges.form) {
		(unit->version >= 5 ? each_listed : each_pair)(unit, ranges.number, visit,
							       argument);
	}
}
