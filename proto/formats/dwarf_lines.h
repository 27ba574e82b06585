/* One unit's line table. */
#pragma once

#include "proto/formats/dwarf_units.h"

struct line_row {
	uint64_t address;
	uint32_t line, column, file;
};

struct line_table {
	struct buf rows;
	struct buf sequences; /* spans, each of the rows from its value up to its rank */
	struct buf directories, files;
	const char *compilation_directory;
	unsigned version;
};

/*
 * A linker leaves the rows of discarded code near address 0, from where they can run into live
 * code. So sequences that start outside `code`, which holds spans, are left out.
 */
void line_table_read(struct line_table *table, const struct dwarf_unit *unit,
		     const struct dwarf_entry *root, const struct buf *code);
void line_table_free(struct line_table *table);

/* NULL if no sequence covers the address. */
const struct line_row *line_table_find(const struct line_table *table, uint64_t address);

/* A file's name, joined with its directory and the compilation's; or NULL. The table owns it. */
const char *line_table_path(struct line_table *table, uint64_t file);
