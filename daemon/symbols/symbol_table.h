/* Finds the function at an address without DWARF. Only the child process uses this. */
#pragma once

#include "proto/formats/elf.h"

/* Indexes the functions in the file's section of this type. False if there are none. */
bool symbol_table_read(struct buf *spans, struct slice elf, unsigned section_type);

/* The function that contains the address, or NULL. It never falls back on the nearest one. */
const char *symbol_table_name(const struct buf *spans, uint64_t address);

/* Where that function starts, by the unwind tables, which stripping leaves; or 0. */
uint64_t unwind_table_function(struct slice elf, uint64_t address);
