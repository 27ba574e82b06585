/* A MIB in the widths of LLVM's files, where counts and extremes have 32 bits. */
#pragma once

#include "proto/model/mib.h"

#define NARROW_NO_CPU UINT32_MAX

struct narrow_mib {
	uint64_t field[MIB_FIELD_COUNT];
	unsigned shift; /* every sum has been halved this often */
};

/*
 * The averages and the class stay the same. A minimum or maximum stops at its field's greatest
 * value. Unknown fields become 0.
 */
struct narrow_mib narrow_mib(const struct mib *mib);

uint64_t narrow_sum(int64_t sum, unsigned shift);
