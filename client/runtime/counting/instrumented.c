/* Looks at imports, because the first allocation comes before any module calls __memprof_init. */
#include "client/runtime/counting/instrumented.h"

#include "client/runtime/core/allocator.h"
#include "client/runtime/core/runtime.h"
#include "client/runtime/counting/counters.h"

/*
 * Instrumented objects define the first symbol from clang 19 on, and the second from clang 20 on.
 */
EXPORT extern const bool __memprof_histogram __attribute__((weak));
EXPORT extern const char __memprof_default_options_str[] __attribute__((weak));

static bool is_imported(const char *prefix)
{
	for (const struct link_map *module = modules_first_loaded(); module;
	     module = module->l_next) {
		struct dynamic dynamic = dynamic_of(module);

		if (!module_is_runtime(module) && dynamic_imports(&dynamic, prefix))
			return true;
	}
	return false;
}

enum instrumentation instrumented_find(void)
{
	if (!is_imported("__memprof_init"))
		return NOT_INSTRUMENTED;
	counters_map();
	if (!allocator_is_complete()) {
		runtime_warn("not counting accesses: the allocator lacks memalign or "
			     "malloc_usable_size");
		return NOT_INSTRUMENTED;
	}
	/* Without callbacks, clang 19 claims a histogram but counts by line. */
	__memprofd_counts_words = &__memprof_histogram && __memprof_histogram &&
				  (__memprof_default_options_str || is_imported("__memprof_hist_"));
	if (__memprofd_counts_words)
		return COUNTS_BY_WORD;
	__memprofd_line_counters = line_counter(NULL);
	return COUNTS_BY_LINE;
}
