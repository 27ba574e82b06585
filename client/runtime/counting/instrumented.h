/* Whether the program has code that was compiled with -fmemory-profile. */
#pragma once

#include "client/runtime/arch/attributes.h"

enum instrumentation {
	NOT_INSTRUMENTED,
	COUNTS_BY_LINE,
	COUNTS_BY_WORD, /* a histogram build */
};

/* Checks the modules loaded so far, and maps the counters if any of them is instrumented. */
enum instrumentation instrumented_find(void);
