#include "client/runtime/interpose/libc/interpose.h"

EXPORT void *memmove(void *to, const void *from, size_t size)
{
	count_range(from, size);
	count_range(to, size);
	return NEXT(memmove)(to, from, size);
}

EXPORT void *memcpy(void *to, const void *from, size_t size) __attribute__((alias("memmove")));

EXPORT void *memset(void *start, int byte, size_t size)
{
	count_range(start, size);
	return NEXT(memset)(start, byte, size);
}

EXPORT void bzero(void *start, size_t size)
{
	memset(start, 0, size);
}

EXPORT int memcmp(const void *left, const void *right, size_t size)
{
	count_range(left, size);
	count_range(right, size);
	return NEXT(memcmp)(left, right, size);
}

EXPORT int bcmp(const void *left, const void *right, size_t size) __attribute__((alias("memcmp")));

EXPORT void *memchr(const void *start, int byte, size_t size)
{
	char *found = NEXT(memchr)(start, byte, size);

	count_range(start, found ? (size_t)(found - (const char *)start) + 1 : size);
	return found;
}

EXPORT void *memrchr(const void *start, int byte, size_t size)
{
	count_range(start, size);
	return NEXT(memrchr)(start, byte, size);
}

EXPORT void *memmem(const void *start, size_t size, const void *wanted, size_t wanted_size)
{
	count_range(start, size);
	count_range(wanted, wanted_size);
	return NEXT(memmem)(start, size, wanted, wanted_size);
}

/* Locking every page at once would fill the memory with 16 TiB of counters. */
EXPORT int mlockall(int flags)
{
	return NEXT(mlockall)(flags & (MCL_CURRENT | MCL_FUTURE) ? flags | MCL_ONFAULT : flags);
}
