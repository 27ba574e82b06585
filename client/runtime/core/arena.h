/* The runtime's own memory: memory_resize, on pages that a forked child does not inherit. */
#pragma once

#include "proto/base/memory.h"

void arena_init(void);

/* Zeroed. Sizes that are multiples of 64 are aligned to 64. Free it with memory_free. */
void *arena_zeroed(size_t size);

/* Maps this much now, for a time when nothing can be mapped. */
void arena_reserve(size_t bytes);
