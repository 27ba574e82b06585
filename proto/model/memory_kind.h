/*
 * The kinds of memory whose figures are kept apart. The numbers are stored, and in the protocols.
 */
#pragma once

#define IDLE_STEP_COUNT 8

enum memory_kind {
	MEMORY_HEAP,
	MEMORY_MMAP, /* anonymous writable mappings that the program makes itself */
	/* These two have only live figures, and only answers about one process read them. */
	MEMORY_INHERITED, /* all the heap blocks that a process has from before its fork */
	MEMORY_ELSEWHERE, /* those of them that count as live in another process */
	/*
	 * The rest come from `run --idle`. The first is the heap as seen through the samples that
	 * are watched. In its MIBs, a block's lifetime leaves out the time that it was found idle.
	 */
	MEMORY_WATCHED,
	MEMORY_UNJUDGED, /* the live part of that whose idle time cannot be known */
	MEMORY_IDLE,	 /* plus a step of idle.h: the live part that is idle for that long */
	MEMORY_KIND_COUNT = MEMORY_IDLE + IDLE_STEP_COUNT,
};

/* The kinds below this one are what --kind chooses from. */
#define MEMORY_SUMMED_COUNT MEMORY_INHERITED

static const char *const memory_kind_names[] = {"heap", "mmap", 0};

/* Sets of kinds, with a bit for each. */
enum memory_kinds {
	KINDS_ALL = (1 << MEMORY_KIND_COUNT) - 1,
	KINDS_OF_IDLE = KINDS_ALL & ~((1 << MEMORY_WATCHED) - 1),
	KINDS_CHOSEN = (1 << MEMORY_SUMMED_COUNT) - 1,
	KINDS_SUMMED = KINDS_CHOSEN | KINDS_OF_IDLE, /* their levels add up over processes */
	KINDS_WITH_WINDOWS = KINDS_CHOSEN | 1 << MEMORY_WATCHED,
};

#define MEMORY_IS_IN(memory, kinds) ((kinds) >> (memory)&1)
