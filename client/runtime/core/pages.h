/*
 * The runtime's pages, and what becomes of them in a forked child. Normally the child gets none of
 * their content: it must ignore its parent's blocks, and cannot trust a lock that was held.
 */
#pragma once

#include "client/runtime/arch/attributes.h"

/* False if the kernel cannot wipe pages in a child. */
bool pages_init(void);

/* Zeroed, and absent in a child. NULL without memory, or where a sandbox forbids it. */
void *pages_map(size_t size);
void pages_unmap(void *start, size_t size);

/* The same for a large range that costs nothing until it is written, and is in no core dump. */
void *pages_map_sparse(size_t size);

/* While this is on, a child inherits all of those pages as they are. Safe in a signal handler. */
void pages_pass_on_fork(bool on);

/* Leaves the process as a forked child finds it. No thread may be inside the runtime. */
void pages_release(void);
