#include <ctype.h>

#include "client/runtime/interpose/libc/interpose.h"

/* Counts up to and including the character found, or else the whole string. */
static char *count_search(const char *text, char *found)
{
	count_range(text, (found ? (size_t)(found - text) : NEXT(strlen)(text)) + 1);
	return found;
}

/* Counts the string's end too, unless the limit comes first. Returns its length. */
static size_t count_limited(const char *text, size_t limit)
{
	size_t length = NEXT(strnlen)(text, limit);

	count_range(text, MIN(length + 1, limit));
	return length;
}

EXPORT size_t strlen(const char *text)
{
	size_t length = NEXT(strlen)(text);

	count_range(text, length + 1);
	return length;
}

EXPORT size_t strnlen(const char *text, size_t limit)
{
	return count_limited(text, limit);
}

EXPORT size_t wcslen(const wchar_t *text)
{
	size_t length = NEXT(wcslen)(text);

	count_range(text, (length + 1) * sizeof *text);
	return length;
}

/* Counts both strings up to and including the first difference, and returns `order`. */
static ALWAYS_INLINE int count_comparison(const char *left, const char *right, size_t limit,
					  bool ignores_case, int order)
{
	size_t same = order ? 0 : NEXT(strnlen)(left, limit);

	while (order && same < limit && left[same] &&
	       (left[same] == right[same] ||
		(ignores_case && tolower((uint8_t)left[same]) == tolower((uint8_t)right[same]))))
		same++;
	count_range(left, MIN(same + 1, limit));
	count_range(right, MIN(same + 1, limit));
	return order;
}

EXPORT int strcmp(const char *left, const char *right)
{
	return count_comparison(left, right, PTRDIFF_MAX, false, NEXT(strcmp)(left, right));
}

EXPORT int strncmp(const char *left, const char *right, size_t limit)
{
	return count_comparison(left, right, limit, false, NEXT(strncmp)(left, right, limit));
}

EXPORT int strcasecmp(const char *left, const char *right)
{
	return count_comparison(left, right, PTRDIFF_MAX, true, NEXT(strcasecmp)(left, right));
}

EXPORT int strncasecmp(const char *left, const char *right, size_t limit)
{
	return count_comparison(left, right, limit, true, NEXT(strncasecmp)(left, right, limit));
}

EXPORT char *strchr(const char *text, int character)
{
	return count_search(text, NEXT(strchr)(text, character));
}

EXPORT char *strchrnul(const char *text, int character)
{
	return count_search(text, NEXT(strchrnul)(text, character));
}

EXPORT char *strrchr(const char *text, int character)
{
	count_string(text);
	return NEXT(strrchr)(text, character);
}

static char *count_substring(const char *text, const char *wanted, char *found)
{
	size_t length = strlen(wanted);

	count_range(text, found ? (size_t)(found - text) + length : NEXT(strlen)(text) + 1);
	return found;
}

EXPORT char *strstr(const char *text, const char *wanted)
{
	return count_substring(text, wanted, NEXT(strstr)(text, wanted));
}

EXPORT char *strcasestr(const char *text, const char *wanted)
{
	return count_substring(text, wanted, NEXT(strcasestr)(text, wanted));
}

static size_t count_span(const char *text, const char *characters, size_t length)
{
	count_string(characters);
	count_range(text, length + 1);
	return length;
}

EXPORT size_t strspn(const char *text, const char *characters)
{
	return count_span(text, characters, NEXT(strspn)(text, characters));
}

EXPORT size_t strcspn(const char *text, const char *characters)
{
	return count_span(text, characters, NEXT(strcspn)(text, characters));
}

EXPORT char *strpbrk(const char *text, const char *characters)
{
	count_string(characters);
	return count_search(text, NEXT(strpbrk)(text, characters));
}

EXPORT char *strcpy(char *to, const char *from)
{
	count_range(to, strlen(from) + 1);
	return NEXT(strcpy)(to, from);
}

EXPORT char *strncpy(char *to, const char *from, size_t size)
{
	count_limited(from, size);
	count_range(to, size);
	return NEXT(strncpy)(to, from, size);
}

static void count_appending(const char *to, size_t added)
{
	size_t length = NEXT(strlen)(to);

	count_range(to, length);
	count_range(to + length, added + 1);
}

EXPORT char *strcat(char *to, const char *from)
{
	count_appending(to, strlen(from));
	return NEXT(strcat)(to, from);
}

EXPORT char *strncat(char *to, const char *from, size_t limit)
{
	count_appending(to, count_limited(from, limit));
	return NEXT(strncat)(to, from, limit);
}

/* Replaces libc's strdup, so that the stack starts at the program's call, as it does under LLVM. */
static char *duplicate(const char *text, size_t length)
{
	char *copy = malloc(MIN(length, PTRDIFF_MAX) + 1);

	if (!copy)
		return NULL;
	copy[length] = '\0';
	return NEXT(memmove)(copy, text, length);
}

EXPORT char *strdup(const char *text)
{
	return duplicate(text, strlen(text));
}

EXPORT char *strndup(const char *text, size_t limit)
{
	return duplicate(text, count_limited(text, limit));
}

typedef long number_reader(const char *text, char **end, int base);

static long count_number(number_reader *read_number, const char *text, char **end, int base)
{
	char *stop = (char *)text;
	long value = read_number(text, &stop, base);

	if (end) {
		count_range(end, sizeof *end);
		*end = stop;
	}
	count_search(text, stop);
	return value;
}

/* Newer headers rename strtol, so each symbol is spelled out. A long long is a long here. */
#define NUMBER_READER(symbol, next)                                      \
	EXPORT number_reader interposed_##symbol __asm__(#symbol);       \
	long interposed_##symbol(const char *text, char **end, int base) \
	{                                                                \
		return count_number(NEXT(next), text, end, base);        \
	}

NUMBER_READER(strtol, strtol)
NUMBER_READER(strtoll, strtol)
NUMBER_READER(__isoc23_strtol, __isoc23_strtol)
NUMBER_READER(__isoc23_strtoll, __isoc23_strtol)
