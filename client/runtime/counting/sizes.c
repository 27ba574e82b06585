#include "client/runtime/counting/sizes.h"

#include "client/runtime/core/pages.h"
#include "client/runtime/core/runtime.h"
#include "proto/base/buf.h"
#include "proto/model/mib.h"

/* Blocks are at least this far apart, so a size always has room as a varint of size + 1. */
#define GRAIN 8
#define LEAF_BITS 28
/* A varint may run past the end of its leaf. */
#define LEAF_BYTES (((size_t)1 << LEAF_BITS) / GRAIN + VARINT_MAX_BYTES)

#define LEAF_COUNT ((size_t)1 << (CPU_ADDRESS_BITS - LEAF_BITS))

#define INDEX_BYTES (LEAF_COUNT * sizeof(void *))

static struct WIPED_ON_FORK {
	_Atomic(void *) index; /* of the leaves; a child maps its own when it first needs one */
	_Atomic bool has_given_up;
} sizes;

bool sizes_init(void)
{
	runtime_wipe_on_fork(&sizes, sizeof sizes);
	sizes.index = pages_map_sparse(INDEX_BYTES);
	return sizes.index != NULL;
}

static _Atomic(void *) *leaf_of(_Atomic(void *) *index, const void *block)
{
	return &index[((uintptr_t)block >> LEAF_BITS) % LEAF_COUNT];
}

static size_t offset_of(const void *block)
{
	return (uintptr_t)block % ((size_t)1 << LEAF_BITS) / GRAIN;
}

static COLD void *map_once(_Atomic(void *) *place, size_t bytes)
{
	void *pages = sizes.has_given_up ? NULL : pages_map_sparse(bytes), *other = NULL;

	if (!pages) {
		sizes.has_given_up = true;
		return NULL;
	}
	if (atomic_compare_exchange_strong(place, &other, pages))
		return pages;
	pages_unmap(pages, bytes);
	return other;
}

bool sizes_give_up(void)
{
	_Atomic(void *) *index = atomic_exchange(&sizes.index, NULL);

	sizes.has_given_up = true;
	for (size_t i = 0; index && i < LEAF_COUNT; i++)
		if (index[i])
			pages_unmap(index[i], LEAF_BYTES);
	if (index)
		pages_unmap(index, INDEX_BYTES);
	return index;
}

bool sizes_put(const void *block, size_t size)
{
	void *index = sizes.index;
	uint8_t *note;

	if (UNLIKELY(!index) && !(index = map_once(&sizes.index, INDEX_BYTES)))
		return false;
	if (UNLIKELY(!(note = *leaf_of(index, block))) &&
	    !(note = map_once(leaf_of(index, block), LEAF_BYTES)))
		return false;
	note += offset_of(block);
	for (size++; size >= 0x80; size >>= 7)
		*note++ = (uint8_t)(size | 0x80);
	*note = (uint8_t)size;
	return true;
}

int64_t sizes_take(const void *block)
{
	void *index = sizes.index;
	uint8_t *note = index ? *leaf_of(index, block) : NULL;
	uint64_t value = 0;
	uint8_t byte = 0x80;

	if (!note || !*(note += offset_of(block)))
		return UNKNOWN;
	for (unsigned shift = 0; byte & 0x80 && shift < 63; shift += 7, *note++ = 0)
		value |= (uint64_t)((byte = *note) & 0x7f) << shift;
	return (int64_t)value - 1;
}
