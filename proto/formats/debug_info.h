/*
 * Finds the source positions of addresses. libdw exits when it runs out of memory, so the daemon
 * uses this only in a child process.
 */
#pragma once

#include <elfutils/libdw.h>

#include "proto/base/cursor.h"
#include "proto/base/table.h"
#include "proto/model/frame.h"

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
 * line is known but no function, there is one frame without names. A relative `file` starts from
 * `*directory`. The texts are bytes of the file, which need not be valid UTF-8.
 */
size_t debug_info_frames(struct debug_info *info, uint64_t address,
			 struct frame frames[MAX_INLINE_DEPTH], const char **directory);

/* Visits the address of each row of the line tables. */
void debug_info_each_address(struct debug_info *info,
			     void (*visit)(void *argument, uint64_t address), void *argument);
