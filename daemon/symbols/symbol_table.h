/* Addresses to function names, from .symtab or .dynsym. Runs in the child only. */
#pragma once

#include <libelf.h>

#include "proto/base/buf.h"

/* Indexes the functions in the section of this type. False if there are none. */
bool symbol_table_read(struct buf *spans, Elf *elf, unsigned section_type);

/* The function whose extent holds the address, or NULL: never merely the nearest one. */
const char *symbol_table_name(const struct buf *spans, uint64_t address);
