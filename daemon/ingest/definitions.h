/* The modules or the stacks of one connection, by the ids that it gave them. */
#pragma once

#include "daemon/store/write/catalog.h"

/* Most senders count their ids up from 1, and an array serves those best. */
struct definitions {
	struct buf dense; /* void *, by id */
	struct table sparse;
	size_t count;
};

struct definitions definitions_new(void);

/* Releases the items, and leaves it empty and usable. */
void definitions_clear(struct definitions *definitions, struct catalog *catalog);

/* The id must be new. False without memory. */
bool definitions_add(struct definitions *definitions, uint64_t id, void *item);

void *definitions_find_sparse(const struct definitions *definitions, uint64_t id);

static inline void *definitions_find(const struct definitions *definitions, uint64_t id)
{
	if (id < BUF_COUNT(&definitions->dense, void *) &&
	    BUF_ITEMS(&definitions->dense, void *)[id])
		return BUF_ITEMS(&definitions->dense, void *)[id];
	return definitions_find_sparse(definitions, id);
}

static inline size_t definitions_bytes(const struct definitions *definitions)
{
	return definitions->dense.capacity + definitions->sparse.entries.capacity +
	       definitions->sparse.slot_count * sizeof *definitions->sparse.slots;
}
