#include "daemon/query/engine/query_memory.h"

#include <assert.h>
#include <errno.h>
#include <jansson.h>
#include <malloc.h>
#include <stdatomic.h>
#include <string.h>

#include "daemon/core/counters.h"

/* A query takes from the shared limit in steps, so that most allocations touch nothing shared. */
#define STEP MEBIBYTE
/* Granted even when the limit is used up, so that a large query cannot lock out `status`. */
#define GUARANTEED (4 * MEBIBYTE)

enum shortage {
	SHORTAGE_NONE,
	SHORTAGE_SYSTEM, /* malloc itself failed */
	SHORTAGE_OWN,	 /* this query needs more than the whole limit */
	SHORTAGE_SHARED, /* it might fit, were it not for the others */
};

static _Atomic int64_t taken_by_all;

static __thread struct {
	int64_t limit; /* 0 outside a query */
	int64_t used, taken;
	enum shortage shortage;
} query;

static bool reserve(size_t size)
{
	int64_t wanted = saturating_add(query.used, saturate(size)), more;

	if (wanted <= query.taken)
		return true;
	if (wanted > MAX(query.limit, GUARANTEED)) {
		query.shortage = SHORTAGE_OWN;
		return false;
	}
	more = roundup(wanted - query.taken, STEP);
	if (atomic_fetch_add(&taken_by_all, more) + more > query.limit + STEP &&
	    wanted > GUARANTEED) {
		taken_by_all -= more;
		query.shortage = query.shortage ? query.shortage : SHORTAGE_SHARED;
		return false;
	}
	query.taken += more;
	return true;
}

static void *count(void *block, size_t replaced)
{
	if (block)
		query.used += (int64_t)malloc_usable_size(block) - (int64_t)replaced;
	else if (!query.shortage)
		query.shortage = SHORTAGE_SYSTEM;
	return block;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
__typeof__(malloc) __real_malloc, __wrap_malloc;
__typeof__(calloc) __real_calloc, __wrap_calloc;
__typeof__(realloc) __real_realloc, __wrap_realloc;
__typeof__(strdup) __real_strdup, __wrap_strdup;
__typeof__(free) __real_free, __wrap_free;

void *__wrap_malloc(size_t size)
{
	if (!query.limit)
		return __real_malloc(size);
	return count(reserve(size) ? __real_malloc(size) : NULL, 0);
}

void *__wrap_calloc(size_t items, size_t size)
{
	if (!query.limit)
		return __real_calloc(items, size);
	return count(reserve(items * size) ? __real_calloc(items, size) : NULL, 0);
}

void *__wrap_realloc(void *block, size_t size)
{
	size_t old;

	if (!query.limit)
		return __real_realloc(block, size);
	old = malloc_usable_size(block);
	return count(reserve(size - MIN(old, size)) ? __real_realloc(block, size) : NULL, old);
}

char *__wrap_strdup(const char *text)
{
	if (!query.limit)
		return __real_strdup(text);
	return count(reserve(strlen(text) + 1) ? __real_strdup(text) : NULL, 0);
}

void __wrap_free(void *block)
{
	/* The block may be older than the query, or come from a library. */
	if (query.limit)
		query.used = MAX(query.used - (int64_t)malloc_usable_size(block), 0);
	__real_free(block);
}

void query_memory_watch_json(void)
{
	json_set_alloc_funcs(__wrap_malloc, __wrap_free);
	json_object_seed(0);
}

/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

void query_memory_begin(int64_t limit)
{
	assert(!query.limit && limit > 0);
	query.limit = limit;
}

int query_memory_end(struct problem *problem)
{
	enum shortage shortage = query.shortage;
	long long limit_mib = query.limit / MEBIBYTE;

	query_memory_hold(-query.taken);
	memset(&query, 0, sizeof query);
	counters.limit_query_memory += shortage >= SHORTAGE_OWN;
	switch (shortage) {
	case SHORTAGE_NONE:
		return 0;
	case SHORTAGE_SYSTEM:
		problem_describe(problem, "the daemon ran out of memory");
		problem_hint(problem, "ask again shortly, or narrow the filter");
		break;
	case SHORTAGE_OWN:
		problem_describe(problem, "the query needs more memory than query-memory, %lld MiB",
				 limit_mib);
		problem_hint(problem, "narrow it with --service or --since, or raise that setting");
		break;
	case SHORTAGE_SHARED:
		problem_describe(problem,
				 "this query and others need more than query-memory, %lld MiB",
				 limit_mib);
		problem_hint(problem, "ask again when the others are done, or raise that setting");
		return -EBUSY;
	}
	return -ENOMEM;
}

void query_memory_hold(int64_t bytes)
{
	taken_by_all += bytes;
	assert(taken_by_all >= 0);
}
