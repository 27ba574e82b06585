#include "proto/formats/debug_info.h"

#include <dwarf.h>
#include <stdlib.h>

#include "proto/base/spans.h"

#define MAX_NESTING 256

struct unit_functions {
	Dwarf_Off key;
	struct buf spans;
};

/* Out of memory, the process exits, because a partial answer would look like a whole one. */
static void need(bool memory)
{
	if (!memory)
		exit(1);
}

static void add_ranges(struct buf *spans, Dwarf_Die *die)
{
	Dwarf_Addr base, low, high;

	for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &low, &high)) > 0;)
		spans_add(spans, low, high, dwarf_dieoffset(die), 0);
	need(!spans->failed);
}

bool debug_info_open(struct debug_info *info, Elf *elf)
{
	Dwarf_CU *unit = NULL;
	Dwarf_Die die;
	uint8_t type;

	*info = (struct debug_info){dwarf_begin_elf(elf, DWARF_C_READ, NULL),
				    .functions = TABLE_OF(struct unit_functions)};
	/* dwarf_addrdie needs .debug_aranges, which clang does not write. */
	while (info->dwarf &&
	       dwarf_get_units(info->dwarf, unit, &unit, NULL, &type, &die, NULL) == 0)
		if (type == DW_UT_compile || type == DW_UT_skeleton)
			add_ranges(&info->units, &die);
	spans_sort(&info->units);
	if (info->units.size)
		return true;
	debug_info_close(info);
	return false;
}

void debug_info_close(struct debug_info *info)
{
	TABLE_FOREACH (struct unit_functions, unit, &info->functions)
		buf_free(&unit->spans);
	table_free(&info->functions);
	buf_free(&info->units);
	dwarf_end(info->dwarf);
	info->dwarf = NULL;
}

/* Functions can be nested anywhere: in namespaces, classes and other functions. */
static void index_functions(struct buf *spans, Dwarf_Die *unit)
{
	Dwarf_Die path[MAX_NESTING];
	size_t depth = dwarf_child(unit, &path[0]) == 0;

	while (depth) {
		Dwarf_Die *die = &path[depth - 1];

		if (dwarf_tag(die) == DW_TAG_subprogram)
			add_ranges(spans, die);
		if (depth < MAX_NESTING && dwarf_child(die, &path[depth]) == 0) {
			depth++;
			continue;
		}
		while (depth && dwarf_siblingof(&path[depth - 1], &path[depth - 1]) != 0)
			depth--;
	}
	spans_sort(spans);
}

static bool find_function(struct debug_info *info, Dwarf_Die *unit, uint64_t address,
			  Dwarf_Die *function)
{
	Dwarf_Off key = dwarf_dieoffset(unit);
	bool added;
	struct unit_functions *functions = table_insert(&info->functions, &key, &added);
	const struct span *span;

	need(functions);
	if (added)
		index_functions(&functions->spans, unit);
	span = spans_find(&functions->spans, address);
	return span && dwarf_offdie(info->dwarf, span->value, function);
}

/* `chain` starts with a function. This appends the calls that are inlined at the address. */
static size_t find_inlined(Dwarf_Die chain[MAX_INLINE_DEPTH], uint64_t address)
{
	size_t count = 1;
	Dwarf_Die die;
	int status = dwarf_child(&chain[0], &die);

	while (status == 0 && count < MAX_INLINE_DEPTH) {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_subprogram || dwarf_haspc(&die, address) <= 0) {
			status = dwarf_siblingof(&die, &die);
			continue;
		}
		if (tag == DW_TAG_inlined_subroutine)
			chain[count++] = die;
		status = dwarf_child(&die, &die);
	}
	return count;
}

static const char *source_file(const char *path)
{
	while (path && strncmp(path, "./", 2) == 0)
		path += 2;
	return path && path[0] ? path : NULL;
}

static const char *inherited_text(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	const char *text = dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));

	return text && text[0] ? text : NULL;
}

/* DWARF has 0 for a line or a column that it does not know. */
static int64_t position(uint64_t number)
{
	return number ? saturate(number) : UNKNOWN;
}

static uint64_t inherited_number(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value;

	return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &value) == 0 ? value
											 : 0;
}

static void name_frame(struct frame *frame, Dwarf_Die *die)
{
	frame->function = inherited_text(die, DW_AT_name);
	frame->linkage_name = inherited_text(die, DW_AT_linkage_name);
	if (!frame->linkage_name)
		frame->linkage_name = inherited_text(die, DW_AT_MIPS_linkage_name);
	if (!frame->linkage_name)
		frame->linkage_name = frame->function;
	frame->declaration_line = position(inherited_number(die, DW_AT_decl_line));
}

static void place_at_address(struct frame *frame, Dwarf_Die *unit, uint64_t address)
{
	Dwarf_Line *row = dwarf_getsrc_die(unit, address);
	int line = 0, column = 0;

	if (!row)
		return;
	dwarf_lineno(row, &line);
	dwarf_linecol(row, &column);
	frame->file = source_file(dwarf_linesrc(row, NULL, NULL));
	frame->line = position((unsigned)line);
	frame->column = position((unsigned)column);
}

static void place_at_call(struct frame *frame, Dwarf_Die *unit, Dwarf_Die *inlined)
{
	Dwarf_Files *files;

	if (dwarf_hasattr(inlined, DW_AT_call_file) && dwarf_getsrcfiles(unit, &files, NULL) == 0)
		frame->file = source_file(dwarf_filesrc(
			files, inherited_number(inlined, DW_AT_call_file), NULL, NULL));
	frame->line = position(inherited_number(inlined, DW_AT_call_line));
	frame->column = position(inherited_number(inlined, DW_AT_call_column));
}

size_t debug_info_frames(struct debug_info *info, uint64_t address,
			 struct frame frames[MAX_INLINE_DEPTH], const char **directory)
{
	const struct span *span = spans_find(&info->units, address);
	Dwarf_Die unit, chain[MAX_INLINE_DEPTH];
	size_t count;

	if (!span || !dwarf_offdie(info->dwarf, span->value, &unit))
		return 0;
	frames[0] = (struct frame)FRAME_UNKNOWN;
	place_at_address(&frames[0], &unit, address);
	*directory = inherited_text(&unit, DW_AT_comp_dir);
	if (!find_function(info, &unit, address, &chain[0]))
		return frames[0].line != UNKNOWN;
	count = find_inlined(chain, address);
	for (size_t i = 0; i < count; i++) {
		if (i) {
			frames[i] = (struct frame)FRAME_UNKNOWN;
			place_at_call(&frames[i], &unit, &chain[count - i]);
		}
		name_frame(&frames[i], &chain[count - 1 - i]);
	}
	return count;
}

void debug_info_each_address(struct debug_info *info,
			     void (*visit)(void *argument, uint64_t address), void *argument)
{
	Dwarf_CU *unit = NULL;
	Dwarf_Lines *rows;
	Dwarf_Addr address;
	Dwarf_Die die;
	size_t count;

	while (dwarf_get_units(info->dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0) {
		if (dwarf_getsrclines(&die, &rows, &count) != 0)
			continue;
		for (size_t i = 0; i < count; i++)
			if (dwarf_lineaddr(dwarf_onesrcline(rows, i), &address) == 0)
				visit(argument, address);
	}
}
