#include "client/runtime/core/unwind_general.h"

#include <dwarf.h>

#define MAX_OPERANDS 8

/* Evaluates DWARF expressions. The first failure sticks, and makes later values meaningless. */
struct machine {
	struct registers *registers;
	uintptr_t operands[MAX_OPERANDS];
	size_t depth;
	bool failed;
};

static uintptr_t read_register(struct machine *machine, int64_t number)
{
	if (number >= 0 && number < REGISTER_COUNT && machine->registers->known >> number & 1)
		return machine->registers->values[number];
	machine->failed = true;
	return 0;
}

static uintptr_t read_memory(struct machine *machine, uintptr_t address)
{
	if (!machine->failed && address && stack_can_read(&machine->registers->readable, address))
		return *(const uintptr_t *)address;
	machine->failed = true;
	return 0;
}

static void push(struct machine *machine, uintptr_t value)
{
	if (machine->depth < MAX_OPERANDS)
		machine->operands[machine->depth++] = value;
	else
		machine->failed = true;
}

static uintptr_t pop(struct machine *machine)
{
	machine->failed |= !machine->depth;
	return machine->depth ? machine->operands[--machine->depth] : 0;
}

static uintptr_t combine(struct machine *machine, unsigned code)
{
	uintptr_t right = pop(machine), left = pop(machine);

	switch (code) {
	case DW_OP_plus:
		return left + right;
	case DW_OP_minus:
		return left - right;
	case DW_OP_mul:
		return left * right;
	case DW_OP_and:
		return left & right;
	case DW_OP_shl:
		return left << right % 64;
	case DW_OP_ge:
		return (intptr_t)left >= (intptr_t)right;
	default:
		machine->failed = true;
		return 0;
	}
}

/* These are the operations that compilers, linkers, glibc and OpenSSL put into unwind tables. */
static uintptr_t operate(struct machine *machine, struct cursor *in, unsigned code)
{
	switch (code) {
	case DW_OP_lit0 ... DW_OP_lit31:
		return code - DW_OP_lit0;
	case DW_OP_breg0 ... DW_OP_breg31:
		return read_register(machine, code - DW_OP_breg0) + (uintptr_t)eh_frame_signed(in);
	case DW_OP_const1u ... DW_OP_const8s: {
		size_t size = (size_t)1 << (code - DW_OP_const1u) / 2;

		return code % 2 ? (uintptr_t)eh_frame_signed_fixed(in, size)
				: cursor_fixed(in, size);
	}
	case DW_OP_plus_uconst:
		return pop(machine) + cursor_varint(in);
	case DW_OP_deref:
		return read_memory(machine, pop(machine));
	default:
		return combine(machine, code);
	}
}

static uintptr_t evaluate(struct machine *machine, struct cursor in)
{
	while (in.left && !machine->failed) {
		unsigned code = (unsigned)cursor_fixed(&in, 1);

		if (code == DW_OP_drop)
			pop(machine);
		else
			push(machine, operate(machine, &in, code));
	}
	machine->failed |= in.failed;
	return pop(machine);
}

static uintptr_t restore(struct machine *machine, const struct frame_row *row, int number,
			 uintptr_t cfa)
{
	struct saved_register saved = row->rules.registers[number];
	uintptr_t result;

	switch (saved.how) {
	case SAVED_IN_PLACE:
		return number == REGISTER_SP ? cfa : read_register(machine, number);
	case SAVED_AT_OFFSET:
		return read_memory(machine, cfa + (uintptr_t)saved.value);
	case SAVED_IN_REGISTER:
		return read_register(machine, saved.value);
	case SAVED_AT_EXPRESSION:
	case SAVED_AS_EXPRESSION:
		push(machine, cfa);
		result = evaluate(machine, eh_frame_expression(row, saved.value));
		return saved.how == SAVED_AT_EXPRESSION ? read_memory(machine, result) : result;
	default:
		machine->failed = true;
		return 0;
	}
}

bool unwind_general_step(struct registers *registers, const struct frame_row *row)
{
	const uint64_t needed = 1ULL << REGISTER_SP | 1ULL << REGISTER_PC;
	const struct frame_rules *rules = &row->rules;
	struct machine machine = {.registers = registers};
	struct registers caller = {0};
	uintptr_t cfa =
		rules->cfa_expression
			? evaluate(&machine, eh_frame_expression(row, rules->cfa_expression))
			: read_register(&machine, rules->cfa_register) +
				  (uintptr_t)rules->cfa_offset;

	if (machine.failed ||
	    (CPU_PUSHES_RETURN_ADDRESS && rules->registers[REGISTER_RETURN].how == SAVED_IN_PLACE))
		return false;
	for (int number = 0; number < REGISTER_COUNT; number++) {
		machine.depth = 0;
		machine.failed = false;
		caller.values[number] = restore(&machine, row, number, cfa);
		caller.known |= (uint64_t)!machine.failed << number;
	}
	if (rules->registers[REGISTER_PC].how == SAVED_IN_PLACE) {
		caller.values[REGISTER_PC] = cpu_plain_address(caller.values[REGISTER_RETURN]);
		caller.known &= ~((~caller.known >> REGISTER_RETURN & 1) << REGISTER_PC);
		/* A function that has not saved its return address must not be its own caller. */
		if (caller.values[REGISTER_PC] == registers->values[REGISTER_PC] &&
		    cfa == registers->values[REGISTER_SP])
			return false;
	}
	caller.readable = registers->readable;
	*registers = caller;
	return (caller.known & needed) == needed;
}
