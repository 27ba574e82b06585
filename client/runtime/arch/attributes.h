/* What both of the runtime's libraries tell the compiler. */
#pragma once

#include <errno.h>

#include "proto/base/base.h"

#define EXPORT __attribute__((visibility("default")))
#define HIDDEN __attribute__((visibility("hidden")))
#define COLD __attribute__((cold, noinline))
/* Code that a forked child runs lies together, since each page of it costs the child a fault. */
#define IN_EVERY_CHILD __attribute__((hot))
#define NOINLINE __attribute__((noinline))
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define CACHE_LINE_ALIGNED __attribute__((aligned(64)))

static inline void restore_errno(const int *saved)
{
	errno = *saved;
}

/* errno is as it was when the enclosing block ends. */
#define KEEP_ERRNO __attribute__((cleanup(restore_errno), unused)) const int kept_errno = errno
