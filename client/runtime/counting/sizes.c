#include "client/runtime/counting/sizes.h"

#include "client/runtime/core/pages.h"
#include "client/runtime/core/runtime.h"
#include "proto/base/buf.h"
#include "proto/model/mib.h"

/* Blocks are at least this far apart, so a size always has room as a varint of size + 1. */
#define GRAIN 8
#define ADDRESS_BITS 47
#define LEAF_BITS 28
/* A varint may run past the end of its leaf. */
#define LEAF_BYTES (((size_t)1 << LEAF_BITS) / GRAIN + VARINT_MAX_BYTES)

#define LEAF_COUNT ((size_t)1 << (ADDRESS_BITS - LEAF_BITS))

static _Atomic(uint8_t *) *leaves;

bool sizes_init(void)
{
	return (leaves = runtime_map_sparse(LEAF_COUNT * sizeof *leaves));
}

static _Atomic(uint8_t *) *leaf_of(const void *block)
{
	return &leaves[((uintptr_t)block >> LEAF_BITS) % LEAF_COUNT];
}

static size_t offset_of(const void *block)
{
	return (uintptr_t)block % ((size_t)1 << LEAF_BITS) / GRAIN;
}

static COLD uint8_t *add_leaf(_Atomic(uint8_t *) *place)
{
	uint8_t *leaf = pages_map_sparse(LEAF_BYTES), *other = NULL;

	if (!leaf)
		return NULL;
	if (atomic_compare_exchange_strong(place, &other, leaf))
		return leaf;
	pages_unmap(leaf, LEAF_BYTES);
	return other;
}

bool sizes_put(const void *block, size_t size)
{
	uint8_t *note = *leaf_of(block);

	if (UNLIKELY(!note) && !(note = add_leaf(leaf_of(block))))
		return false;
	note += offset_of(block);
	for (size++; size >= 0x80; size >>= 7)
		*note++ = (uint8_t)(size | 0x80);
	*note = (uint8_t)size;
	return true;
}

int64_t sizes_take(const void *block)
{
	uint8_t *note = *leaf_of(block);
	uint64_t value = 0;
	uint8_t byte = 0x80;

	if (!note || !*(note += offset_of(block)))
		return UNKNOWN;
	for (unsigned shift = 0; byte & 0x80 && shift < 63; shift += 7, *note++ = 0)
		value |= (uint64_t)((byte = *note) & 0x7f) << shift;
	return (int64_t)value - 1;
}
