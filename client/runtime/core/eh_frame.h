/*
 * Reads the unwind tables of loaded modules: DWARF's call frame information, in the .eh_frame form
 * of the Linux Standard Base. It takes no lock and makes no system call. libgcc's reader takes the
 * loader's lock before GCC 12, and libunwind's keeps a pipe in the program's descriptor table.
 */
#pragma once

#include "client/runtime/arch/cpu.h"
#include "proto/base/cursor.h"

/* Where a caller's register is. The CFA is the caller's stack pointer before the call. */
struct saved_register {
	enum {
		SAVED_IN_PLACE,
		SAVED_NOWHERE,
		SAVED_AT_OFFSET,     /* in memory, at the CFA plus `value` */
		SAVED_IN_REGISTER,   /* in register number `value` */
		SAVED_AT_EXPRESSION, /* in memory, at the result of an expression */
		SAVED_AS_EXPRESSION,
	} how;
	int32_t value; /* for an expression, its distance from `entry` */
};

/* What the tables say of one instruction. */
struct frame_row {
	uintptr_t function;
	const uint8_t *entry;
	bool is_signal_frame;
	struct frame_rules {
		/* The CFA is a register plus an offset, unless it has an expression. */
		int32_t cfa_register, cfa_offset, cfa_expression;
		struct saved_register registers[REGISTER_COUNT];
	} rules;
};

/* False if no table covers `pc`, or if its entry cannot be understood. */
bool eh_frame_find(uintptr_t pc, struct frame_row *row);

/* The bytes of one of the row's expressions. */
struct cursor eh_frame_expression(const struct frame_row *row, int32_t distance);

/* A signed LEB128 number, and a signed integer of 1 to 8 bytes. */
int64_t eh_frame_signed(struct cursor *in);
int64_t eh_frame_signed_fixed(struct cursor *in, size_t size);
