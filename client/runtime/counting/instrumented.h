/* Whether the program has code that was compiled with -fmemory-profile. */
#pragma once

#include "client/runtime/arch/attributes.h"

enum instrumentation {
	NOT_INSTRUMENTED,
	COUNTS_BY_LINE,
	COUNTS_BY_WORD, /* a histogram build */
};

/* Looks at the modules loaded so far, and has the counters ready if any of them counts. */
enum instrumentation instrumented_find(void);
