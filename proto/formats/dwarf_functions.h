/* One unit's functions and inlined calls, by their addresses. */
#pragma once

#include "proto/formats/dwarf_units.h"
#include "proto/model/frame.h"

struct source_position {
	uint32_t file, line, column;
};

/* A function with code, or one place where a function is inlined. */
struct function_scope {
	uint64_t offset; /* of its entry */
	uint32_t caller; /* the number of the scope that it is inlined into, from 1; or 0 */
	struct source_position call;
};

struct function_index {
	struct dwarf_unit *unit;
	struct buf scopes, spans;
};

/* Functions that start outside `code`, which holds spans, were discarded and are left out. */
void function_index_read(struct function_index *index, struct dwarf_unit *unit,
			 const struct buf *code);
void function_index_free(struct function_index *index);

/* The innermost scope at the address; and the one that a scope is inlined into. Or NULL. */
struct function_scope *function_index_find(const struct function_index *index, uint64_t address);
struct function_scope *function_index_caller(const struct function_index *index,
					     const struct function_scope *scope);

/* Sets the frame's names and the line of its declaration. */
void function_index_name(const struct function_index *index, const struct function_scope *scope,
			 struct frame *frame);
