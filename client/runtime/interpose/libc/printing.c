/* The printf family: the format, the strings that it names, and what is written to memory. */
#include <stdarg.h>

#include "client/runtime/interpose/libc/interpose.h"

struct conversion {
	char letter;
	int precision; /* negative: none */
	bool is_long, is_long_double;
};

static const char *skip(const char *at, const char *characters)
{
	return at + NEXT(strspn)(at, characters);
}

/* Reads what follows a percent sign, and takes the arguments that stars stand for. */
static const char *read_conversion(const char *at, va_list *arguments, struct conversion *out)
{
	*out = (struct conversion){.precision = -1};
	at = skip(at, "-+ #'I0123456789");
	if (*at == '*' && *skip(++at, "0123456789") != '$')
		va_arg(*arguments, int);
	if (*at == '.' && *++at == '*') {
		if (*skip(++at, "0123456789") != '$')
			out->precision = va_arg(*arguments, int);
	} else if (at[-1] == '.') {
		for (out->precision = 0; *at >= '0' && *at <= '9'; at++)
			out->precision = (int)MIN(out->precision * 10L + (*at - '0'), INT32_MAX);
	}
	for (const char *end = skip(at, "hlLqjzZt"); at < end; at++) {
		out->is_long_double |= *at == 'L' || *at == 'q' || (*at == 'l' && out->is_long);
		out->is_long |= *at == 'l';
	}
	out->letter = *at;
	return at + 1;
}

static void count_argument(const char *text, int precision)
{
	if (text && precision < 0)
		count_string(text);
	else if (text)
		count_range(text,
			    MIN(NEXT(strnlen)(text, (size_t)precision) + 1, (size_t)precision));
}

/*
 * Returns false for a numbered argument or a custom conversion, after which the types are unknown.
 */
static bool take_argument(const struct conversion *conversion, va_list *arguments)
{
	if (conversion->letter == 's' && !conversion->is_long)
		count_argument(va_arg(*arguments, const char *), conversion->precision);
	else if (!conversion->letter)
		return false;
	else if (NEXT(strchr)("diouxXbBcCsSpn", conversion->letter))
		va_arg(*arguments, void *);
	else if (!NEXT(strchr)("aAeEfFgG", conversion->letter))
		return conversion->letter == '%' || conversion->letter == 'm';
	else
		(void)(conversion->is_long_double ? va_arg(*arguments, long double)
						  : va_arg(*arguments, double));
	return true;
}

static void count_format(const char *format, va_list given)
{
	struct conversion conversion;
	va_list arguments;

	if (!format)
		return;
	count_string(format);
	va_copy(arguments, given);
	while ((format = NEXT(strchr)(format, '%'))) {
		format = read_conversion(format + 1, &arguments, &conversion);
		if (!take_argument(&conversion, &arguments))
			break;
	}
	va_end(arguments);
}

static int count_output(const char *text, size_t room, int length)
{
	if (length >= 0)
		count_range(text, MIN((size_t)length + 1, room));
	return length;
}

EXPORT int vfprintf(FILE *file, const char *format, va_list arguments)
{
	count_format(format, arguments);
	return NEXT(vfprintf)(file, format, arguments);
}

EXPORT int vprintf(const char *format, va_list arguments)
{
	return vfprintf(stdout, format, arguments);
}

EXPORT int vsprintf(char *text, const char *format, va_list arguments)
{
	count_format(format, arguments);
	return count_output(text, SIZE_MAX, NEXT(vsprintf)(text, format, arguments));
}

EXPORT int vsnprintf(char *text, size_t room, const char *format, va_list arguments)
{
	count_format(format, arguments);
	return count_output(text, room, NEXT(vsnprintf)(text, room, format, arguments));
}

EXPORT int vasprintf(char **text, const char *format, va_list arguments)
{
	int length;

	count_format(format, arguments);
	length = NEXT(vasprintf)(text, format, arguments);
	return length < 0 ? length : count_output(*text, SIZE_MAX, length);
}

#define WITH_LIST(call)                      \
	{                                    \
		va_list arguments;           \
		int length;                  \
		va_start(arguments, format); \
		length = (call);             \
		va_end(arguments);           \
		return length;               \
	}

/* clang-format off */
EXPORT int printf(const char *format, ...) WITH_LIST(vprintf(format, arguments))
EXPORT int fprintf(FILE *file, const char *format, ...) WITH_LIST(vfprintf(file, format, arguments))
EXPORT int sprintf(char *text, const char *format, ...) WITH_LIST(vsprintf(text, format, arguments))
EXPORT int snprintf(char *text, size_t room, const char *format, ...)
	WITH_LIST(vsnprintf(text, room, format, arguments))
EXPORT int asprintf(char **text, const char *format, ...)
	WITH_LIST(vasprintf(text, format, arguments))
