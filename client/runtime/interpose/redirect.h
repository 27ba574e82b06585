/* Makes the calls that would bypass the runtime's exported functions come to it all the same. */
#pragma once

#include <stdint.h>

/* Redirects the allocators that are loaded, once. Call it before any block is tracked. */
void redirect_start(void);

/* The gaps that a forked child has too, because it has the same modules. */
int64_t redirect_gaps(void);
