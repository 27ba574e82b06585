#include "client/ctl/print/output.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>

#include "proto/base/text.h"
#include "proto/model/mib.h"

static void put_line(FILE *out, const char *prefix, const char *text)
{
	struct buf line = {0};

	text_put_printable(&line, text);
	if (out != stdout)
		fflush(stdout);
	fprintf(out, "%s%s\n", prefix, buf_text(&line));
	buf_free(&line);
}

static PRINTF_LIKE(3, 0) void put_formatted(FILE *out, const char *prefix, const char *format,
					    va_list arguments)
{
	char *text;

	if (vasprintf(&text, format, arguments) < 0)
		return;
	put_line(out, prefix, text);
	free(text);
}

#define PUT_ARGUMENTS(out, prefix)                             \
	do {                                                   \
		va_list arguments;                             \
		va_start(arguments, format);                   \
		put_formatted(out, prefix, format, arguments); \
		va_end(arguments);                             \
	} while (0)

int fail(const char *format, ...)
{
	PUT_ARGUMENTS(stderr, "memprofctl: ");
	return EXIT_FAILED;
}

int fail_with(int status, const struct problem *problem)
{
	put_line(stderr, "memprofctl: ", problem->cause);
	if (problem->hint[0])
		put_line(stderr, "hint: ", problem->hint);
	return status;
}

void warn(const char *format, ...)
{
	PUT_ARGUMENTS(stderr, "memprofctl: warning: ");
}

void print_line(const char *format, ...)
{
	PUT_ARGUMENTS(stdout, "");
}

void print_json(json_t *value)
{
	/* ASCII, so that no control character of any kind reaches a terminal. */
	json_dumpf(value, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(10));
	putchar('\n');
}

void print_empty(FILE *out, json_t *empty)
{
	put_line(out,
		 "Nothing to list: ", text_at(empty, "reason") ? text_at(empty, "reason") : "");
	put_line(out, "hint: ", text_at(empty, "hint") ? text_at(empty, "hint") : "");
}

int64_t number_at(json_t *object, const char *key)
{
	json_t *value = json_object_get(object, key);

	return json_is_integer(value) ? json_integer_value(value) : UNKNOWN;
}

const char *text_at(json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

double real_at(json_t *object, const char *key)
{
	json_t *value = json_object_get(object, key);

	return json_is_number(value) ? json_number_value(value) : NAN;
}
