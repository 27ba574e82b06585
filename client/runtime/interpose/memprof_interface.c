/* What instrumented code calls, and the functions of clang's sanitizer/memprof_interface.h. */
#include "client/runtime/counting/counters.h"
#include "client/runtime/counting/statistics.h"
#include "client/runtime/interpose/lifecycle.h"

#define DEFINE(result, name, parameters) \
	EXPORT result name parameters;   \
	result name parameters

DEFINE(void, __memprof_init, (void))
{
	counters_map();
}

DEFINE(void, __memprof_version_mismatch_check_v1, (void))
{
}

DEFINE(void, __memprof_load, (const void *address))
{
	++*line_counter(address);
}

DEFINE(void, __memprof_store, (const void *address))
{
	++*line_counter(address);
}

DEFINE(void, __memprof_hist_load, (const void *address))
{
	count_word(word_counter(address));
}

DEFINE(void, __memprof_hist_store, (const void *address))
{
	count_word(word_counter(address));
}

DEFINE(void, __memprof_record_access, (const void *address))
{
	count_range(address, 1);
}

DEFINE(void, __memprof_record_access_range, (const void *start, size_t size))
{
	count_range(start, size);
}

DEFINE(void *, __memprof_memmove, (void *to, const void *from, size_t size))
{
	count_range(from, size);
	count_range(to, size);
	return uncounted_move(to, from, size);
}

EXPORT void *__memprof_memcpy(void *to, const void *from, size_t size)
	__attribute__((alias("__memprof_memmove")));

DEFINE(void *, __memprof_memset, (void *start, int byte, size_t size))
{
	count_range(start, size);
	return uncounted_fill(start, byte, size);
}

DEFINE(int, __memprof_profile_dump, (void))
{
	lifecycle_report_now();
	return 0;
}

/* LLVM's starts its file afresh. What has been streamed stays; a query can start at any time. */
DEFINE(void, __memprof_profile_reset, (void))
{
}

DEFINE(void, __memprof_print_accumulated_stats, (void))
{
	statistics_print();
}
