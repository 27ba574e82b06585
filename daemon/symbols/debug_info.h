/* Addresses to source positions, with libdw. Runs in the child only. */
#pragma once

#include <elfutils/libdw.h>

#include "daemon/symbols/answer.h"
#include "proto/util/table.h"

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
			 struct answer_frame frames[MAX_INLINE_DEPTH]);
