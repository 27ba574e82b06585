#include "proto/formats/dwarf_lines.h"

#include <dwarf.h>
#include <stdlib.h>

#include "proto/base/spans.h"

/* A file or a directory. */
struct named_path {
	const char *name;
	uint64_t directory;
	char *joined;
};

struct program {
	struct line_table *table;
	const struct buf *code;
	uint8_t instruction_size, line_range, opcode_base;
	int8_t line_base;
	struct slice operand_counts;
	struct line_row row;
	size_t sequence_start;
};

static const struct line_row first_row = {.line = 1, .file = 1};

static void add_path(struct buf *list, struct named_path path)
{
	need_memory(buf_push(list, &path, sizeof path));
}

/* Before DWARF 5, number 0 is not listed. */
static void read_old_paths(const struct dwarf_unit *unit, struct cursor *in, struct buf *list,
			   bool are_files)
{
	struct named_path path = {0};

	add_path(list, path);
	while ((path.name = dwarf_text(unit, dwarf_read_value(unit, in, DW_FORM_string)))) {
		if (are_files) {
			path.directory = cursor_varint(in);
			cursor_varint(in); /* its time */
			cursor_varint(in); /* its size */
		}
		add_path(list, path);
	}
}

static void read_paths(const struct dwarf_unit *unit, struct cursor *in, struct buf *list)
{
	uint64_t field_count = cursor_fixed(in, 1), count;
	const struct cursor fields = *in;

	for (uint64_t i = 0; i < 2 * field_count; i++)
		cursor_varint(in);
	if ((count = cursor_varint(in)) > in->left)
		cursor_fail(in);
	while (count-- && !in->failed) {
		struct named_path path = {0};
		struct cursor field = fields;

		for (uint64_t i = 0; i < field_count; i++) {
			uint64_t meaning = cursor_varint(&field);
			struct dwarf_value value =
				dwarf_read_value(unit, in, cursor_varint(&field));

			if (meaning == DW_LNCT_path)
				path.name = dwarf_text(unit, value);
			else if (meaning == DW_LNCT_directory_index)
				path.directory = value.number;
		}
		add_path(list, path);
	}
}

/* `unit` has the table's size of offsets. Leaves `in` at the first instruction. */
static bool read_header(struct program *program, const struct dwarf_unit *unit, struct cursor *in)
{
	struct line_table *table = program->table;
	struct cursor header;

	table->version = (unsigned)cursor_fixed(in, 2);
	cursor_take(in, table->version >= 5 ? 2 : 0); /* the sizes of addresses and segments */
	header = cursor_over(cursor_take(in, cursor_fixed(in, unit->offset_size)));
	program->instruction_size = (uint8_t)cursor_fixed(&header, 1);
	cursor_take(&header, table->version >= 4 ? 2 : 1); /* VLIW operations, and is_stmt */
	program->line_base = (int8_t)cursor_fixed(&header, 1);
	program->line_range = (uint8_t)cursor_fixed(&header, 1);
	program->opcode_base = (uint8_t)cursor_fixed(&header, 1);
	program->operand_counts = cursor_take(&header, (uint64_t)program->opcode_base - 1);
	if (table->version >= 5) {
		read_paths(unit, &header, &table->directories);
		read_paths(unit, &header, &table->files);
	} else {
		read_old_paths(unit, &header, &table->directories, false);
		read_old_paths(unit, &header, &table->files, true);
	}
	return !header.failed && program->line_range && table->version >= 2 && table->version <= 5;
}

/* Of several rows for one address, the last counts. */
static void add_row(struct program *program)
{
	struct buf *rows = &program->table->rows;
	size_t count = BUF_COUNT(rows, struct line_row);

	if (count > program->sequence_start &&
	    BUF_ITEMS(rows, struct line_row)[count - 1].address == program->row.address)
		rows->size -= sizeof program->row;
	buf_put(rows, &program->row, sizeof program->row);
}

static void end_sequence(struct program *program)
{
	struct line_table *table = program->table;
	size_t first = program->sequence_start, end = BUF_COUNT(&table->rows, struct line_row);
	uint64_t low = first < end ? BUF_ITEMS(&table->rows, struct line_row)[first].address : 0;

	if (spans_find(program->code, low)) {
		spans_add(&table->sequences, low, program->row.address, first, end);
		program->sequence_start = end;
	}
	table->rows.size = program->sequence_start * sizeof program->row;
	program->row = first_row;
}

static void advance(struct program *program, uint64_t instructions)
{
	program->row.address += instructions * program->instruction_size;
}

static void run_extended(struct program *program, struct cursor in)
{
	uint64_t opcode = cursor_fixed(&in, 1);

	if (opcode == DW_LNE_end_sequence)
		end_sequence(program);
	else if (opcode == DW_LNE_set_address)
		program->row.address = cursor_fixed(&in, MIN(in.left, sizeof(uint64_t)));
}

static void run_standard(struct program *program, struct cursor *in, unsigned opcode)
{
	struct line_row *row = &program->row;

	switch (opcode) {
	case 0:
		run_extended(program, cursor_over(cursor_sized(in)));
		break;
	case DW_LNS_copy:
		add_row(program);
		break;
	case DW_LNS_advance_pc:
		advance(program, cursor_varint(in));
		break;
	case DW_LNS_advance_line:
		row->line += (uint32_t)dwarf_signed(in);
		break;
	case DW_LNS_set_file:
		row->file = (uint32_t)cursor_varint(in);
		break;
	case DW_LNS_set_column:
		row->column = (uint32_t)cursor_varint(in);
		break;
	case DW_LNS_const_add_pc:
		advance(program, (255U - program->opcode_base) / program->line_range);
		break;
	case DW_LNS_fixed_advance_pc:
		row->address += cursor_fixed(in, 2);
		break;
	default:
		for (unsigned i = program->operand_counts.data[opcode - 1]; i; i--)
			cursor_varint(in);
	}
}

static void run(struct program *program, struct cursor *in)
{
	while (in->left) {
		unsigned opcode = (unsigned)cursor_fixed(in, 1);

		if (opcode < program->opcode_base) {
			run_standard(program, in, opcode);
			continue;
		}
		opcode -= program->opcode_base;
		advance(program, opcode / program->line_range);
		program->row.line += (uint32_t)program->line_base + opcode % program->line_range;
		add_row(program);
	}
}

void line_table_read(struct line_table *table, const struct dwarf_unit *unit,
		     const struct dwarf_entry *root, const struct buf *code)
{
	struct cursor in =
		cursor_at(unit->file->sections[DWARF_LINE], root->at[AT_STMT_LIST].number);
	struct program program = {table, code, .row = first_row};
	struct dwarf_unit sized = *unit;

	*table = (struct line_table){.compilation_directory =
					     dwarf_text(unit, root->at[AT_COMP_DIR])};
	if (!root->at[AT_STMT_LIST].form)
		return;
	in = dwarf_take_contribution(&in, &sized.offset_size);
	if (read_header(&program, &sized, &in))
		run(&program, &in);
	else
		cursor_fail(&in);
	if (in.failed)
		*unit->file->damage = "a line table is missing or damaged";
	need_memory(!table->rows.failed && !table->sequences.failed);
	spans_sort(&table->sequences);
}

void line_table_free(struct line_table *table)
{
	for (size_t i = 0; i < BUF_COUNT(&table->files, struct named_path); i++)
		free(BUF_ITEMS(&table->files, struct named_path)[i].joined);
	buf_free(&table->rows);
	buf_free(&table->sequences);
	buf_free(&table->directories);
	buf_free(&table->files);
}

const struct line_row *line_table_find(const struct line_table *table, uint64_t address)
{
	const struct span *sequence = spans_find(&table->sequences, address);
	const struct line_row *rows = BUF_ITEMS(&table->rows, struct line_row);
	size_t low, high;

	if (!sequence)
		return NULL;
	for (low = sequence->value, high = sequence->rank; high - low > 1;) {
		size_t middle = low + (high - low) / 2;

		*(rows[middle].address <= address ? &low : &high) = middle;
	}
	return &rows[low];
}

static struct named_path *path_at(const struct buf *list, uint64_t index)
{
	return index < BUF_COUNT(list, struct named_path)
		       ? &BUF_ITEMS(list, struct named_path)[index]
		       : NULL;
}

/* An absolute part replaces what came before it. */
static void join(struct buf *path, const char *part)
{
	if (!part)
		return;
	if (part[0] == '/')
		path->size = 0;
	if (path->size && path->data[path->size - 1] != '/')
		buf_put_byte(path, '/');
	buf_put_text(path, part);
}

const char *line_table_path(struct line_table *table, uint64_t index)
{
	struct named_path *file = path_at(&table->files, index), *directory;
	struct buf path = {0};

	if (!file || !file->name || file->joined)
		return file ? file->joined : NULL;
	/* In DWARF 5, directory 0 is the compilation's. */
	if (table->version < 5 || file->directory)
		join(&path, table->compilation_directory);
	if ((directory = path_at(&table->directories, file->directory)))
		join(&path, directory->name);
	join(&path, file->name);
	need_memory((file->joined = strdup(buf_text(&path))) && !path.failed);
	buf_free(&path);
	return file->joined;
}
