/*
 * The overloads of operator new that clang calls for allocations with a hint. They are written in C
 * under their mangled names, so the library works with any C++ runtime.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "client/hints/placement.h"

/* LLVM's values. Every hint below HINT_NOT_COLD counts as cold. */
enum {
	HINT_NOT_COLD = 128,
	HINT_AMBIGUOUS = 222,
	HINT_HOT = 254,
};

static struct {
	_Atomic uint64_t blocks, bytes;
} counts[UINT8_MAX + 1];

static bool is_counting;

__attribute__((constructor)) static void read_setting(void)
{
	const char *value = secure_getenv("MEMPROFD_PRINT_HINTS");

	is_counting = value && value[0] && strcmp(value, "0") != 0;
}

static const char *name_of(size_t hint)
{
	if (hint == HINT_AMBIGUOUS)
		return "ambiguous";
	return hint < HINT_NOT_COLD ? "cold" : hint < HINT_HOT ? "notcold" : "hot";
}

__attribute__((destructor)) static void print_counts(void)
{
	bool has_cold = false;

	if (!is_counting)
		return;
	for (size_t hint = 0; hint < COUNT_OF(counts); hint++) {
		if (!counts[hint].blocks)
			continue;
		has_cold |= hint < HINT_NOT_COLD;
		fprintf(stderr,
			"memprofd: hint %zu (%s): %" PRIu64 " bytes in %" PRIu64 " block%s\n", hint,
			name_of(hint), counts[hint].bytes, counts[hint].blocks,
			counts[hint].blocks == 1 ? "" : "s");
	}
	if (has_cold)
		fprintf(stderr, "memprofd: cold blocks are %s\n", placement_describe());
	else
		fputs("memprofd: no block had the cold hint; 'memprofctl check' says what clang can "
		      "apply\n",
		      stderr);
}

static void *place(size_t size, size_t alignment, uint8_t hint)
{
	if (is_counting) {
		counts[hint].blocks++;
		counts[hint].bytes += size;
	}
	return hint < HINT_NOT_COLD ? placement_allocate(size, alignment) : NULL;
}

#define UNPACK(...) __VA_ARGS__

/* The ordinary operator serves all other blocks. It also calls the new-handler, and throws. */
#define HINTED_NEW(ordinary, alignment, parameters, arguments)                    \
	void *ordinary(UNPACK parameters);                                        \
	EXPORTED void *ordinary##12__hot_cold_t(UNPACK parameters, uint8_t hint); \
	void *ordinary##12__hot_cold_t(UNPACK parameters, uint8_t hint)           \
	{                                                                         \
		void *block = place(size, alignment, hint);                       \
                                                                                  \
		return block ? block : ordinary(UNPACK arguments);                \
	}

#define HINTED_NEWS(ordinary)                                                                \
	HINTED_NEW(ordinary, 0, (size_t size), (size))                                       \
	HINTED_NEW(ordinary##RKSt9nothrow_t, 0, (size_t size, const void *tag), (size, tag)) \
	HINTED_NEW(ordinary##St11align_val_t, alignment, (size_t size, size_t alignment),    \
		   (size, alignment))                                                        \
	HINTED_NEW(ordinary##St11align_val_tRKSt9nothrow_t, alignment,                       \
		   (size_t size, size_t alignment, const void *tag), (size, alignment, tag))

HINTED_NEWS(_Znwm)
HINTED_NEWS(_Znam)
