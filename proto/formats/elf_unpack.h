/* The content of sections that may be compressed: with zlib, with zstd, or as GNU's .zdebug. */
#pragma once

#include "proto/formats/elf.h"

/* Out of memory, the process exits, because a partial answer would look like a whole one. */
void need_memory(bool has_memory);

/* Whether the file has a section ".debug_NAME", compressed or not. */
bool elf_has_debug_section(struct slice file, const char *name);

/*
 * The content of the first section ".debug_NAME" whose index is at least `*index`, which then
 * points past it. Memory that this takes is added to `blocks`, an array of pointers to free. If the
 * section cannot be unpacked, it is empty and `*damage` says why.
 */
struct slice elf_debug_section(struct slice file, const char *name, size_t *index,
			       struct buf *blocks, const char **damage);
