#include "daemon/symbols/symbol_table.h"

#include <dwarf.h>

#include "proto/base/spans.h"
#include "proto/formats/dwarf_units.h"

/* Ranks a function's names. People know the public one, and the one without underscores. */
static uint64_t familiarity(const Elf64_Sym *symbol, const char *name)
{
	return 2 * (8 - MIN(strspn(name, "_"), 8)) + (ELF64_ST_BIND(symbol->st_info) != STB_LOCAL);
}

bool symbol_table_read(struct buf *spans, struct slice elf, unsigned section_type)
{
	struct elf_section table, names;

	for (size_t i = 0; elf_section_at(elf, i, &table); i++) {
		if (table.header.sh_type != section_type ||
		    !elf_section_at(elf, table.header.sh_link, &names))
			continue;
		for (struct cursor in = cursor_over(table.content); in.left;) {
			const char *name;
			Elf64_Sym symbol;
			int type;

			cursor_copy(&in, &symbol, sizeof symbol);
			type = ELF64_ST_TYPE(symbol.st_info);
			if (symbol.st_shndx != SHN_UNDEF &&
			    (type == STT_FUNC || type == STT_GNU_IFUNC) &&
			    (name = dwarf_text_at(names.content, symbol.st_name)))
				spans_add(spans, symbol.st_value, symbol.st_value + symbol.st_size,
					  (uintptr_t)name, familiarity(&symbol, name));
		}
	}
	need_memory(!spans->failed);
	spans_sort(spans);
	return spans->size;
}

const char *symbol_table_name(const struct buf *spans, uint64_t address)
{
	const struct span *span = spans_find(spans, address);

	return span ? (const char *)(uintptr_t)span->value : NULL;
}

/* The file's bytes from where this address is loaded. */
static struct cursor loaded_at(struct slice elf, uint64_t address)
{
	struct slice segments = elf_segments(elf);
	Elf64_Phdr segment;

	for (size_t i = 0; elf_segment(segments, i, &segment); i++)
		if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz)
			return cursor_at(elf, segment.p_offset + (address - segment.p_vaddr));
	return (struct cursor){.failed = true};
}

static uint64_t read_relative(struct cursor *in, uint64_t base)
{
	return base + (uint64_t)(int32_t)cursor_fixed(in, 4);
}

/* An entry's start and size have 4 bytes each, or 8 in the large code model. */
static uint64_t size_in_entry(struct slice elf, uint64_t entry, uint64_t start)
{
	const uint64_t first_field = entry + 8;
	struct cursor narrow = loaded_at(elf, first_field), wide = narrow;
	uint64_t wide_start = cursor_fixed(&wide, 8);

	if (wide_start == start || first_field + wide_start == start)
		return cursor_fixed(&wide, 8);
	cursor_take(&narrow, 4);
	return cursor_fixed(&narrow, 4);
}

/* Searches the sorted pairs of .eh_frame_hdr, in the one encoding that linkers write. */
static uint64_t search_index(struct slice elf, uint64_t index, uint64_t address)
{
	static const uint8_t usual[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
					DW_EH_PE_datarel | DW_EH_PE_sdata4};
	struct cursor in = loaded_at(elf, index);
	uint64_t start = 0, entry = 0;
	struct slice pairs;

	if (!slice_equal(cursor_take(&in, sizeof usual), (struct slice){usual, sizeof usual}))
		return 0;
	cursor_take(&in, 4); /* where .eh_frame is */
	pairs = cursor_take(&in, 8 * cursor_fixed(&in, 4));
	for (size_t low = 0, high = pairs.size / 8; low < high;) {
		size_t middle = low + (high - low) / 2;
		struct cursor pair = cursor_at(pairs, 8 * middle);
		uint64_t candidate = read_relative(&pair, index);

		if (candidate > address) {
			high = middle;
			continue;
		}
		start = candidate;
		entry = read_relative(&pair, index);
		low = middle + 1;
	}
	return start && address - start < size_in_entry(elf, entry, start) ? start : 0;
}

uint64_t unwind_table_function(struct slice elf, uint64_t address)
{
	struct slice segments = elf_segments(elf);
	Elf64_Phdr segment;

	for (size_t i = 0; elf_segment(segments, i, &segment); i++)
		if (segment.p_type == PT_GNU_EH_FRAME && segment.p_filesz)
			return search_index(elf, segment.p_vaddr, address);
	return 0;
}
