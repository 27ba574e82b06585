/* Small definitions that every part uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/param.h> /* MIN and MAX */

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define UNUSED __attribute__((unused))
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

#define KIBIBYTE ((int64_t)1024)
#define MEBIBYTE (1024 * KIBIBYTE)
#define GIBIBYTE (1024 * MEBIBYTE)

#define SECOND_MS ((int64_t)1000)
#define MINUTE_MS (60 * SECOND_MS)
#define HOUR_MS (60 * MINUTE_MS)
#define DAY_MS (24 * HOUR_MS)

/* A value that was not measured. Merged with anything, it stays unknown. */
#define UNKNOWN ((int64_t)-1)

#define CACHE_LINE_BYTES 64

static inline void prefetch(const void *object, size_t size)
{
	for (size_t at = 0; at < size; at += CACHE_LINE_BYTES)
		__builtin_prefetch((const char *)object + at);
}

/* Counters are never negative and stop at INT64_MAX, the most that SQLite and JSON hold. */
static inline int64_t saturating_add(int64_t a, int64_t b)
{
	int64_t sum;

	return __builtin_add_overflow(a, b, &sum) ? INT64_MAX : sum;
}

static inline int64_t saturating_multiply(int64_t a, int64_t b)
{
	int64_t product;

	return __builtin_mul_overflow(a, b, &product) ? INT64_MAX : product;
}

static inline int64_t saturate(uint64_t value)
{
	return value > INT64_MAX ? INT64_MAX : (int64_t)value;
}
