/* Finds the function at an address in .symtab or .dynsym. Only the child process uses this. */
#pragma once

#include <libelf.h>

#include "proto/base/buf.h"

/* Indexes the functions in the section of this type. False if there are none. */
bool symbol_table_read(struct buf *spans, Elf *elf, unsigned section_type);

/* The function that contains the address, or NULL. It never falls back on the nearest one. */
const char *symbol_table_name(const struct buf *spans, uint64_t address);
