/* The live blocks of the allocator underneath that are tracked, by address. */
#pragma once

#include <stdatomic.h>

#include "client/runtime/arch/cpu.h"
#include "client/runtime/core/contexts.h"
#include "client/runtime/core/runtime.h"

#define FILTER_BITS 18

/* How many tracked blocks hash to each cell, so that most frees need one load to be passed on. A
 * forked child keeps the counts, and so notices the free of a block that it inherited. */
struct block_filter {
	_Atomic uint8_t cells[1 << FILTER_BITS];
};

extern struct block_filter block_filter HIDDEN;

/* Neighbouring blocks get neighbouring cells, which share a cache line. */
static ALWAYS_INLINE size_t blocks_cell(uintptr_t address)
{
	return (address >> 4) % COUNT_OF(block_filter.cells);
}

static ALWAYS_INLINE bool blocks_may_hold(const void *address)
{
	return cpu_byte_is_set(&block_filter.cells[blocks_cell((uintptr_t)address)]);
}

void blocks_init(void);

/* Once tracking has stopped, lets every free go straight to the allocator. */
void blocks_clear_filter(void);

/* False if there is no room. */
bool blocks_add(const void *address, size_t size, uint32_t weight, unsigned thinning,
		struct context *context);

/*
 * Counts the block as freed, if it is tracked. Call it before the allocator can reuse the address.
 */
void blocks_remove(const void *address);

/*
 * realloc may hand the address to another thread, or fail and keep the block. So the block is set
 * aside first, which returns whether it is tracked, and settled afterwards.
 */
bool blocks_set_aside(const void *address);
void blocks_settle(const void *address, bool freed);

/* Appends the address of each live tracked block, as a `void *`. */
void blocks_list(struct buf *addresses);

/* At least as many as there are live tracked blocks. */
size_t blocks_count(void);

/* Visits each with its context's number, while a lock is held. */
void blocks_visit(void (*visit)(void *argument, const struct ended_block *block, uint32_t context),
		  void *argument);

/* Has modules_unloaded called when the loader frees this link map, as it does on any unload. */
bool blocks_watch(const void *link_map);

/*
 * Measures every live block into its context, and sends later activity to the other side, so that
 * each block is either held or freed. It holds each lock for one copy of a small part of the table.
 */
void blocks_survey(unsigned side);
