/* The kinds of memory whose figures are kept apart. The numbers are stored, and in the protocols.
 */
#pragma once

enum memory_kind {
	MEMORY_HEAP,
	MEMORY_MMAP, /* anonymous writable mappings that the program makes itself */
	/* The last two have only live figures, and only answers about one process read them. */
	MEMORY_INHERITED, /* all the heap blocks that a process has from before its fork */
	MEMORY_ELSEWHERE, /* those of them that count as live in another process */
	MEMORY_KIND_COUNT,
};

/* The kinds below this one are what --kind chooses from. Their figures add up over processes. */
#define MEMORY_SUMMED_COUNT MEMORY_INHERITED

static const char *const memory_kind_names[] = {"heap", "mmap", 0};
