#include "proto/formats/debug_info.h"

#include <dwarf.h>
#include <stdlib.h>

#include "proto/base/spans.h"
#include "proto/formats/dwarf_functions.h"
#include "proto/formats/dwarf_lines.h"

/* What is kept of a unit once an address has led to it. */
struct unit_index {
	uint64_t key; /* the unit's number */
	struct line_table lines;
	struct function_index functions;
	struct dwarf_file *split;
	bool lacks_split_unit;
};

struct listing {
	struct debug_info *info;
	uint64_t unit;
};

static struct dwarf_unit *unit_numbered(const struct debug_info *info, uint64_t number)
{
	return &BUF_ITEMS(&info->own.units, struct dwarf_unit)[number];
}

static size_t unit_count(const struct debug_info *info)
{
	return BUF_COUNT(&info->own.units, struct dwarf_unit);
}

static void list_code(struct buf *code, struct slice elf)
{
	struct elf_section section;

	for (size_t i = 0; elf_section_at(elf, i, &section); i++)
		if (section.header.sh_flags & SHF_EXECINSTR)
			spans_add(code, section.header.sh_addr,
				  section.header.sh_addr + section.header.sh_size, 0, 0);
	need_memory(!code->failed);
	spans_sort(code);
}

static void add_unit_range(void *argument, uint64_t low, uint64_t high)
{
	const struct listing *listing = argument;

	if (spans_find(&listing->info->code, low))
		spans_add(&listing->info->units, low, high, listing->unit, 0);
}

/* DWARF 5's .debug_sup is in both files. It has a version, a flag, a name and their common id. */
static struct debug_part read_supplement(struct slice elf, bool *is_supplement)
{
	struct slice section = elf_section(elf, ".debug_sup");
	struct debug_part part = {.is_shared = true, .name = dwarf_text_at(section, 3)};
	struct cursor in = cursor_at(section, 2);

	*is_supplement = cursor_fixed(&in, 1);
	cursor_take(&in, (part.name ? strlen(part.name) : 0) + 1);
	part.id = build_id_of(cursor_sized(&in));
	return part;
}

static struct debug_part read_shared_link(struct slice elf)
{
	struct slice link = elf_section(elf, ".gnu_debugaltlink");
	struct debug_part part = {.is_shared = true, .name = dwarf_text_at(link, 0)};
	struct cursor in;

	if (!part.name)
		return read_supplement(elf, &(bool){false});
	in = cursor_at(link, strlen(part.name) + 1);
	part.id = build_id_of(cursor_take(&in, in.left));
	return part;
}

bool debug_info_open(struct debug_info *info, struct slice elf, debug_part_finder *find_part,
		     void *argument)
{
	struct dwarf_entry root;

	*info = (struct debug_info){find_part,
				    argument,
				    .own.damage = &info->damage,
				    .shared.damage = &info->damage,
				    .split_units = TABLE_OF(struct split_unit),
				    .indexes = TABLE_OF(struct unit_index)};
	if (!elf_has_debug_section(elf, "info"))
		return false;
	list_code(&info->code, elf);
	dwarf_file_read_sections(&info->own, elf, "", &info->blocks);
	dwarf_file_list_units(&info->own);
	/* clang writes no .debug_aranges, so each unit is asked for its addresses. */
	for (uint64_t i = 0; i < unit_count(info); i++) {
		struct dwarf_unit *unit = unit_numbered(info, i);

		if (unit->type != DW_UT_partial && dwarf_unit_root(unit, &root))
			dwarf_each_range(unit, &root, add_unit_range, &(struct listing){info, i});
		dwarf_unit_forget(unit);
	}
	need_memory(!info->units.failed);
	spans_sort(&info->units);
	if (!info->units.size)
		return false;
	/* -gsplit-dwarf=single, and BOLT, can leave split units in the same file. */
	debug_info_offer(info, elf, SIZE_MAX);
	if ((info->shared_part = read_shared_link(elf)).name)
		find_part(argument, &info->shared_part);
	return true;
}

void debug_info_close(struct debug_info *info)
{
	TABLE_FOREACH (struct unit_index, index, &info->indexes) {
		line_table_free(&index->lines);
		function_index_free(&index->functions);
		if (index->split)
			dwarf_file_free(index->split);
		free(index->split);
	}
	for (size_t i = 0; i < BUF_COUNT(&info->blocks, void *); i++)
		free(BUF_ITEMS(&info->blocks, void *)[i]);
	dwarf_file_free(&info->own);
	dwarf_file_free(&info->shared);
	table_free(&info->indexes);
	table_free(&info->split_units);
	buf_free(&info->code);
	buf_free(&info->units);
	buf_free(&info->blocks);
}

void debug_info_offer(struct debug_info *info, struct slice elf, size_t source)
{
	bool is_supplement;
	struct build_id id = read_supplement(elf, &is_supplement).id;

	if (elf_has_debug_section(elf, "info.dwo"))
		split_units_add(&info->split_units, elf, source, &info->blocks, &info->damage);
	if (!is_supplement)
		id = elf_build_id(elf);
	if (info->own.shared || !id.size || !build_id_equal(&id, &info->shared_part.id))
		return;
	dwarf_file_read_sections(&info->shared, elf, "", &info->blocks);
	dwarf_file_list_units(&info->shared);
	info->own.shared = &info->shared;
	info->shared_source = source;
}

bool debug_info_has_part(const struct debug_info *info, const struct debug_part *part,
			 size_t *source)
{
	const struct split_unit *split = table_find(&info->split_units, &part->dwo_id);

	if (part->is_shared ? !info->own.shared : !split)
		return false;
	*source = part->is_shared ? info->shared_source : split->source;
	return true;
}

static const struct split_unit *find_split_unit(struct debug_info *info,
						const struct dwarf_unit *skeleton,
						const struct dwarf_entry *root)
{
	struct debug_part wanted = {.name = dwarf_text(skeleton, root->at[AT_DWO_NAME]),
				    .directory = dwarf_text(skeleton, root->at[AT_COMP_DIR]),
				    .dwo_id = skeleton->dwo_id};

	info->find_part(info->argument, &wanted);
	return table_find(&info->split_units, &wanted.dwo_id);
}

void debug_info_find_all_parts(struct debug_info *info)
{
	struct dwarf_entry root;

	for (uint64_t i = 0; i < unit_count(info); i++) {
		struct dwarf_unit *unit = unit_numbered(info, i);

		if (unit->dwo_id && dwarf_unit_root(unit, &root))
			find_split_unit(info, unit, &root);
	}
}

static struct unit_index *index_unit(struct debug_info *info, uint64_t number)
{
	struct dwarf_unit *unit = unit_numbered(info, number), *full = NULL;
	const struct split_unit *split;
	struct dwarf_entry root;
	bool added;
	struct unit_index *index = table_insert(&info->indexes, &number, &added);

	need_memory(index);
	if (!added || !dwarf_unit_root(unit, &root))
		return index;
	line_table_read(&index->lines, unit, &root, &info->code);
	if (unit->dwo_id && (split = find_split_unit(info, unit, &root))) {
		need_memory((index->split = calloc(1, sizeof *index->split)));
		full = split_unit_open(split, index->split, unit);
	}
	index->lacks_split_unit = unit->dwo_id && !full;
	/* With -fsplit-dwarf-inlining, a skeleton lists its inlined calls itself. */
	function_index_read(&index->functions, full ? full : unit, &info->code);
	return index;
}

static void place(struct frame *frame, struct line_table *lines, struct source_position at)
{
	/* DWARF has 0 for a line or a column that it does not know. */
	frame->file = line_table_path(lines, at.file);
	frame->line = at.line ? at.line : UNKNOWN;
	frame->column = at.column ? at.column : UNKNOWN;
}

size_t debug_info_frames(struct debug_info *info, uint64_t address,
			 struct frame frames[MAX_INLINE_DEPTH])
{
	const struct span *span = spans_find(&info->units, address);
	struct unit_index *index = span ? index_unit(info, span->value) : NULL;
	struct function_scope *scope;
	const struct line_row *row;
	size_t count = 0;

	if (!index)
		return 0;
	frames[0] = (struct frame)FRAME_UNKNOWN;
	if ((row = line_table_find(&index->lines, address)))
		place(&frames[0], &index->lines,
		      (struct source_position){row->file, row->line, row->column});
	scope = function_index_find(&index->functions, address);
	/* Without its unit, the line may be one of an inlined function that we know nothing of. */
	if (!scope)
		return frames[0].line != UNKNOWN && !index->lacks_split_unit;
	for (;;) {
		struct function_scope *caller = function_index_caller(&index->functions, scope);

		function_index_name(&index->functions, scope, &frames[count]);
		if (!caller)
			return count + 1;
		/* Of a chain that is too deep, the outermost function takes the last place. */
		count += count + 1 < MAX_INLINE_DEPTH;
		frames[count] = (struct frame)FRAME_UNKNOWN;
		place(&frames[count], &index->lines, scope->call);
		scope = caller;
	}
}

void debug_info_each_address(struct debug_info *info,
			     void (*visit)(void *argument, uint64_t address), void *argument)
{
	for (uint64_t i = 0; i < unit_count(info); i++) {
		/* A copy, since a visit may move the index. */
		struct buf rows = index_unit(info, i)->lines.rows;

		for (size_t row = 0; row < BUF_COUNT(&rows, struct line_row); row++)
			visit(argument, BUF_ITEMS(&rows, struct line_row)[row].address);
	}
}
