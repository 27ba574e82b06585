/* Split DWARF: the units that a compiler leaves in .dwo files, and their .dwp packages. */
#pragma once

#include "proto/base/table.h"
#include "proto/formats/dwarf_units.h"

struct split_unit {
	uint64_t key; /* the id that its skeleton has too */
	struct slice sections[DWARF_LINE];
	size_t source;
};

/* Adds the units of a .dwo or .dwp file to a table of struct split_unit. */
void split_units_add(struct table *units, struct slice elf, size_t source, struct buf *blocks,
		     const char **damage);

/* Fills `file`, and returns the unit in it that belongs to the skeleton, or NULL. */
struct dwarf_unit *split_unit_open(const struct split_unit *split, struct dwarf_file *file,
				   struct dwarf_unit *skeleton);
