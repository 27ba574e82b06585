/*
 * Finds the source positions of addresses. This exits when it runs out of memory, so the daemon
 * uses it only in a child process.
 */
#pragma once

#include "proto/formats/dwarf_split.h"
#include "proto/model/frame.h"

/* A further file that the DWARF refers to: dwz's shared file, or a unit's .dwo file. */
struct debug_part {
	bool is_shared;
	const char *name, *directory; /* as the DWARF has them; either may be NULL */
	struct build_id id;	      /* of a shared file */
	uint64_t dwo_id;
};

/* Passes candidates to debug_info_offer until debug_info_has_part, or until it has no more. */
typedef void debug_part_finder(void *argument, const struct debug_part *wanted);

struct debug_info {
	debug_part_finder *find_part;
	void *argument;
	const char *damage; /* why something could not be read; or NULL */

	struct dwarf_file own, shared;
	struct debug_part shared_part; /* its name is NULL if none is needed */
	size_t shared_source;
	struct table split_units;
	struct buf code, units; /* spans */
	struct table indexes;	/* of the units that have been used */
	struct buf blocks;
};

/* False if the file has no usable DWARF. Either way, close it, and do not move it meanwhile. */
bool debug_info_open(struct debug_info *info, struct slice elf, debug_part_finder *find_part,
		     void *argument);
void debug_info_close(struct debug_info *info);

/* Takes what it can use of an ELF file, which must stay mapped. `source` is for the caller. */
void debug_info_offer(struct debug_info *info, struct slice elf, size_t source);

/* If it has the part, `*source` becomes what that was offered with. */
bool debug_info_has_part(const struct debug_info *info, const struct debug_part *part,
			 size_t *source);

/* Looks for the .dwo file of every unit now, and not when an address needs it. */
void debug_info_find_all_parts(struct debug_info *info);

/*
 * Fills frames, innermost first, and returns their number. `function` is the plain name, and frames
 * whose names cannot be read have none. The texts need not be valid UTF-8.
 */
size_t debug_info_frames(struct debug_info *info, uint64_t address,
			 struct frame frames[MAX_INLINE_DEPTH]);

/* Visits the address of each row of the line tables. */
void debug_info_each_address(struct debug_info *info,
			     void (*visit)(void *argument, uint64_t address), void *argument);
