/*
 * The tracked blocks that a forked child has from its parent. The child gets none of the parent's
 * tables, so the parent lists its blocks in pages that fork passes on. Most children only exec or
 * exit, so the child enters the list into its own tables only once it shows that it will stay.
 */
#pragma once

#include "client/runtime/core/runtime.h"

void inheritance_init(void);
void inheritance_release(void);

/* In the parent, before each fork. */
void inheritance_prepare(void);

/* Makes the next child report at once, however many blocks there are. */
void inheritance_expect_daemon(void);

/* In the new child. Returns whether it should claim its blocks and report now. */
bool inheritance_begin(void);

void inheritance_claim_now(void);

/* Enters the blocks, unless that is done. The caller has entered the runtime, and holds no lock. */
static ALWAYS_INLINE void inheritance_claim(void)
{
	if (UNLIKELY(this_process.has_unclaimed_blocks))
		inheritance_claim_now();
}
