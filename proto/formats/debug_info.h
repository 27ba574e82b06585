/* Addresses to source positions, with libdw. Out of memory, it exits: never run it in the daemon.
 */
#pragma once

#include <elfutils/libdw.h>

#include "proto/base/cursor.h"
#include "proto/base/table.h"

#define MAX_INLINE_DEPTH 64

/* An empty name and a 0 are unknown. */
struct source_frame {
	struct slice function, linkage_name, file;
	uint64_t line, column, declaration_line;
	struct slice directory; /* of the compilation, which a relative file starts from */
};

struct debug_info {
	Dwarf *dwarf;
	struct buf units;	/* spans */
	struct table functions; /* spans for each unit that has been used */
};

/* False if the file has no usable DWARF. */
bool debug_info_open(struct debug_info *info, Elf *elf);
void debug_info_close(struct debug_info *info);

/*
 * Fills frames, innermost first, and returns their number. `function` is the plain name. Where the
 * line is known but no function, there is one frame without names.
 */
size_t debug_info_frames(struct debug_info *info, uint64_t address,
			 struct source_frame frames[MAX_INLINE_DEPTH]);

/* Visits the address of each row of the line tables. */
void debug_info_each_address(struct debug_info *info,
			     void (*visit)(void *argument, uint64_t address), void *argument);
