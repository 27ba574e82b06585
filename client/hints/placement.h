/* Decides where cold blocks can go in this process, so that the program's own delete frees them. */
#pragma once

#include "proto/base/base.h"

#define EXPORTED __attribute__((visibility("default")))

/* NULL if the ordinary operator new must allocate it. `alignment` may be 0. */
void *placement_allocate(size_t size, size_t alignment);

/* Where cold blocks go, in words. */
const char *placement_describe(void);
