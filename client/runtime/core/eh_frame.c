#include "client/runtime/core/eh_frame.h"

#include <dlfcn.h>
#include <dwarf.h>

/* Compilers nest DW_CFA_remember_state one deep. */
#define MAX_REMEMBERED 3
#define OPERAND_MASK 0x3f
#define LONGEST_VARINT 10

/* What a function's entry (FDE) takes from the common entry (CIE) that it points to. */
struct common_entry {
	uint64_t code_factor;
	int64_t data_factor;
	uint8_t encoding;
	bool has_augmentation, is_signal_frame;
	struct cursor instructions;
};

struct interpreter {
	const struct common_entry *common;
	struct frame_row *row;
	struct frame_rules initial, remembered[MAX_REMEMBERED];
	size_t depth;
	uintptr_t location;
};

int64_t eh_frame_signed(struct cursor *in)
{
	uint64_t value = 0, byte = 0x80;
	unsigned shift = 0;

	for (; byte & 0x80 && shift < 64; shift += 7)
		value |= ((byte = cursor_fixed(in, 1)) & 0x7f) << shift;
	return (int64_t)(byte & 0x40 && shift < 64 ? value | ~(uint64_t)0 << shift : value);
}

int64_t eh_frame_signed_fixed(struct cursor *in, size_t size)
{
	size_t unused_bits = 64 - 8 * size;

	return (int64_t)(cursor_fixed(in, size) << unused_bits) >> unused_bits;
}

static uintptr_t read_pointer(struct cursor *in, uint8_t encoding)
{
	uintptr_t base = (encoding & 0x70) == DW_EH_PE_pcrel ? (uintptr_t)in->at : 0;

	switch (encoding & 0x0f) {
	case DW_EH_PE_sdata4:
		return base + (uintptr_t)eh_frame_signed_fixed(in, 4);
	case DW_EH_PE_udata4:
		return base + cursor_fixed(in, 4);
	case DW_EH_PE_absptr:
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return base + cursor_fixed(in, 8);
	default:
		cursor_fail(in);
		return 0;
	}
}

/* The content of the entry at `start`, which must lie in the module. */
static struct cursor open_entry(const struct dl_find_object *module, const uint8_t *start)
{
	const uint8_t *first = module->dlfo_map_start, *end = module->dlfo_map_end;
	struct cursor in = {start, start >= first && start < end ? (size_t)(end - start) : 0,
			    false};

	return cursor_over(cursor_take(&in, cursor_fixed(&in, 4)));
}

/*
 * Searches the sorted table in .eh_frame_hdr for the last function that starts at or before `pc`.
 */
static const uint8_t *find_entry(const uint8_t *header, uintptr_t pc)
{
	struct cursor in = {header + 4, 2 * sizeof(uint64_t), false};
	const int32_t(*table)[2];
	size_t low = 0, high;

	if (header[0] != 1 || header[3] != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
		return NULL;
	read_pointer(&in, header[1]);
	high = read_pointer(&in, header[2]);
	table = (const void *)in.at;
	while (low < high) {
		size_t middle = (low + high) / 2;

		if ((uintptr_t)(header + table[middle][0]) <= pc)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? header + table[low - 1][1] : NULL;
}

static bool read_common_entry(struct cursor in, struct common_entry *common)
{
	uint64_t id = cursor_fixed(&in, 4), version = cursor_fixed(&in, 1);
	const uint8_t *letters = in.at;
	struct cursor data;

	while (cursor_fixed(&in, 1))
		continue;
	common->code_factor = cursor_varint(&in);
	common->data_factor = eh_frame_signed(&in);
	if (id || (version != 1 && version != 3) || cursor_varint(&in) != REGISTER_RETURN)
		return false;
	common->has_augmentation = *letters == 'z';
	data = cursor_over(common->has_augmentation ? cursor_sized(&in) : (struct slice){0});
	for (letters += common->has_augmentation; *letters; letters++) {
		if (*letters == 'R')
			common->encoding = (uint8_t)cursor_fixed(&data, 1);
		else if (*letters == 'P')
			read_pointer(&data, (uint8_t)cursor_fixed(&data, 1));
		else if (*letters == 'L')
			cursor_take(&data, 1);
		else if (*letters == 'S')
			common->is_signal_frame = true;
		else if (*letters != 'B' &&
			 *letters != 'G') /* arm64's signing key, and tagged stacks */
			return false;
	}
	common->instructions = in;
	return !in.failed && !data.failed;
}

/* Skips an expression, and returns its distance from the row's entry. */
static int32_t take_expression(const struct interpreter *state, struct cursor *in)
{
	int32_t distance = (int32_t)(in->at - state->row->entry);

	cursor_sized(in);
	return distance;
}

struct cursor eh_frame_expression(const struct frame_row *row, int32_t distance)
{
	struct cursor in = {row->entry + distance, LONGEST_VARINT, false};

	in.left = cursor_varint(&in);
	return in;
}

static int32_t take_offset(const struct interpreter *state, struct cursor *in, bool is_signed)
{
	uint64_t factored = is_signed ? (uint64_t)eh_frame_signed(in) : cursor_varint(in);

	return (int32_t)(factored * (uint64_t)state->common->data_factor);
}

/* The instructions whose first operand is a register. Rules for vector registers are dropped. */
static void set_register(struct interpreter *state, struct cursor *in, unsigned code,
			 uint64_t number)
{
	struct saved_register rule = {SAVED_IN_PLACE, 0};

	switch (code) {
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		rule.how = SAVED_AT_OFFSET;
		rule.value = take_offset(state, in, code == DW_CFA_offset_extended_sf);
		break;
	case DW_CFA_restore_extended:
		rule = state->initial.registers[number % REGISTER_COUNT];
		break;
	case DW_CFA_undefined:
		rule.how = SAVED_NOWHERE;
		break;
	case DW_CFA_same_value:
		break;
	case DW_CFA_register:
		rule = (struct saved_register){SAVED_IN_REGISTER, (int32_t)cursor_varint(in)};
		break;
	case DW_CFA_expression:
	case DW_CFA_val_expression:
		rule.how = code == DW_CFA_expression ? SAVED_AT_EXPRESSION : SAVED_AS_EXPRESSION;
		rule.value = take_expression(state, in);
		break;
	default:
		cursor_fail(in);
	}
	if (number < REGISTER_COUNT)
		state->row->rules.registers[number] = rule;
}

static void set_cfa(struct interpreter *state, struct cursor *in, unsigned code)
{
	struct frame_rules *rules = &state->row->rules;

	if (code == DW_CFA_def_cfa || code == DW_CFA_def_cfa_sf ||
	    code == DW_CFA_def_cfa_register) {
		rules->cfa_register = (int32_t)cursor_varint(in);
		rules->cfa_expression = 0;
	}
	if (code == DW_CFA_def_cfa || code == DW_CFA_def_cfa_offset)
		rules->cfa_offset = (int32_t)cursor_varint(in);
	else if (code == DW_CFA_def_cfa_sf || code == DW_CFA_def_cfa_offset_sf)
		rules->cfa_offset = take_offset(state, in, true);
	else if (code == DW_CFA_def_cfa_expression)
		rules->cfa_expression = take_expression(state, in);
}

static void run_extended(struct interpreter *state, struct cursor *in, unsigned code)
{
	switch (code) {
	case DW_CFA_nop:
	/* Whether a return address is signed does not matter: cpu_plain_address takes both. */
	case DW_CFA_AARCH64_negate_ra_state:
		break;
	case DW_CFA_advance_loc1:
	case DW_CFA_advance_loc2:
	case DW_CFA_advance_loc4:
		state->location += cursor_fixed(in, 1U << (code - DW_CFA_advance_loc1)) *
				   state->common->code_factor;
		break;
	case DW_CFA_remember_state:
		if (state->depth == MAX_REMEMBERED)
			cursor_fail(in);
		else
			state->remembered[state->depth++] = state->row->rules;
		break;
	case DW_CFA_restore_state:
		if (!state->depth)
			cursor_fail(in);
		else
			state->row->rules = state->remembered[--state->depth];
		break;
	case DW_CFA_def_cfa ... DW_CFA_def_cfa_expression:
	case DW_CFA_def_cfa_sf:
	case DW_CFA_def_cfa_offset_sf:
		set_cfa(state, in, code);
		break;
	case DW_CFA_GNU_args_size:
		cursor_varint(in);
		break;
	default:
		set_register(state, in, code, cursor_varint(in));
	}
}

/* Runs instructions until the rules are those of `pc`. */
static bool run(struct interpreter *state, struct cursor in, uintptr_t pc)
{
	while (in.left && state->location <= pc) {
		unsigned code = (unsigned)cursor_fixed(&in, 1), operand = code & OPERAND_MASK;

		if (code >= DW_CFA_restore)
			set_register(state, &in, DW_CFA_restore_extended, operand);
		else if (code >= DW_CFA_offset)
			set_register(state, &in, DW_CFA_offset_extended, operand);
		else if (code >= DW_CFA_advance_loc)
			state->location += operand * state->common->code_factor;
		else
			run_extended(state, &in, code);
	}
	return !in.failed;
}

bool eh_frame_find(uintptr_t pc, struct frame_row *row)
{
	struct common_entry common = {0};
	struct dl_find_object module, tables;
	struct interpreter state;
	const uint8_t *link;
	struct cursor in;

	*row = (struct frame_row){0};
	/* A program with gaps between its segments has a separate range for each. */
	if (_dl_find_object((void *)pc, &module) != 0 || !module.dlfo_eh_frame ||
	    !(row->entry = find_entry(module.dlfo_eh_frame, pc)) ||
	    _dl_find_object((void *)row->entry, &tables) != 0)
		return false;
	in = open_entry(&tables, row->entry);
	link = in.at;
	if (!read_common_entry(open_entry(&tables, link - cursor_fixed(&in, 4)), &common))
		return false;
	row->function = read_pointer(&in, common.encoding);
	row->is_signal_frame = common.is_signal_frame;
	if (pc - row->function >= read_pointer(&in, common.encoding & 0x0f))
		return false;
	if (common.has_augmentation)
		cursor_sized(&in);
	state.common = &common;
	state.row = row;
	state.initial = row->rules;
	state.depth = 0;
	state.location = row->function;
	if (!run(&state, common.instructions, pc))
		return false;
	state.initial = row->rules;
	return run(&state, in, pc);
}
