#include "proto/formats/narrow.h"

#define INDEX_OF(name) (offsetof(struct mib, name) / sizeof(int64_t))

/* If any set bit is shifted out, the lowest bit is set. The sum then rounds to the same float. */
uint64_t narrow_sum(int64_t sum, unsigned shift)
{
	uint64_t value = (uint64_t)MAX(sum, 0), kept = value >> shift;

	return kept | (kept << shift != value);
}

struct narrow_mib narrow_mib(const struct mib *mib)
{
	struct narrow_mib narrow = {0};

	while (mib->AllocCount >> narrow.shift > UINT32_MAX)
		narrow.shift++;
	for (size_t i = 0; i < MIB_FIELD_COUNT; i++) {
		uint64_t most = UINT64_MAX >> (64 - mib_fields[i].llvm_bits);
		uint64_t value =
			narrow_sum(mib->field[i], mib_fields[i].rule == MIB_SUM ? narrow.shift : 0);

		/* Timestamps wrap, as in LLVM. */
		narrow.field[i] =
			mib_fields[i].rule == MIB_LATEST ? value & most : MIN(value, most);
	}
	if (mib->AllocCpuId == UNKNOWN)
		narrow.field[INDEX_OF(AllocCpuId)] = NARROW_NO_CPU;
	if (mib->DeallocCpuId == UNKNOWN)
		narrow.field[INDEX_OF(DeallocCpuId)] = NARROW_NO_CPU;
	return narrow;
}
