/* What the runtime needs of the processor. Both headers below define the same names. */
#pragma once

#include <linux/audit.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "client/runtime/arch/attributes.h"
#include "proto/base/machine.h"

/* Memory is readable or not in pieces of at least this size, whatever the kernel's pages are. */
#define SMALLEST_PAGE_BYTES ((size_t)4096)

/* Where a stack walk is: in a function that has made a call, which will return to `pc`. */
struct position {
	uintptr_t sp, fp, pc;
};

#ifdef __x86_64__
#include "client/runtime/arch/x86_64/cpu.h"
#else
#include "client/runtime/arch/aarch64/cpu.h"
#endif
