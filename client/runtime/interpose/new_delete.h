#pragma once

/*
 * Finds the C++ operators that ours stand in for, once. It asks the loader, so call it at start-up.
 */
void operators_resolve(void);

/* Call it when next_allocator.free_unsampled has changed. */
void operators_unbind(void);
