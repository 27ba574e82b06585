/*
 * The ids of contexts, series, locations and processes in the cluster. They are stored there, so
 * these functions must never change.
 */
#pragma once

#include <stdbool.h>

#include "proto/base/hash.h"
#include "proto/model/memory_kind.h"

/* Applying this twice with one uid gives the original id, so a reader needs no query for it. */
static inline int64_t cluster_context(uint64_t id, int64_t uid)
{
	return (int64_t)(id ^ (uint64_t)uid * 0x9e3779b97f4a7c15);
}

/*
 * Always above 0. The last bit of a series' id says whether it is imported, so that queries can
 * group by that.
 */
static inline int64_t cluster_id(const void *identity, size_t size, uint64_t seed, bool last_bit)
{
	return (int64_t)(hash64(identity, size, seed) >> 3 << 1 | (uint64_t)1 << 62 | last_bit);
}

/* Who owns a process's live rows of one kind of memory. Only the heap's owner is in `processes`. */
static inline int64_t cluster_holder(int64_t process, enum memory_kind memory)
{
	return memory == MEMORY_HEAP ? process : (int64_t)(-(uint64_t)process - memory);
}
