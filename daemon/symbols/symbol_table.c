#include "daemon/symbols/symbol_table.h"

#include <gelf.h>

#include "proto/base/spans.h"

/* Ranks a function's names. People know the public one, and the one without underscores. */
static uint64_t familiarity(const GElf_Sym *symbol, const char *name)
{
	return 2 * (8 - MIN(strspn(name, "_"), 8)) + (GELF_ST_BIND(symbol->st_info) != STB_LOCAL);
}

bool symbol_table_read(struct buf *spans, Elf *elf, unsigned section_type)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;
		GElf_Sym symbol;
		Elf_Data *data;

		if (!gelf_getshdr(section, &header) || header.sh_type != section_type ||
		    !(data = elf_getdata(section, NULL)))
			continue;
		for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
			const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);
			int type = GELF_ST_TYPE(symbol.st_info);

			if (name && name[0] && symbol.st_shndx != SHN_UNDEF &&
			    (type == STT_FUNC || type == STT_GNU_IFUNC))
				spans_add(spans, symbol.st_value, symbol.st_value + symbol.st_size,
					  (uintptr_t)name, familiarity(&symbol, name));
		}
	}
	spans_sort(spans);
	return spans->size;
}

const char *symbol_table_name(const struct buf *spans, uint64_t address)
{
	const struct span *span = spans_find(spans, address);

	return span ? (const char *)(uintptr_t)span->value : NULL;
}
