#include "daemon/core/log.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>

#include "proto/base/clock.h"
#include "proto/base/text.h"

#define BURST_LINES 100
#define BURST_MS (10 * SECOND_MS)

static void write_line(const char *prefix, const char *text)
{
	struct buf line = {0};

	text_put_printable(&line, text);
	fprintf(stderr, "%s: %s\n", prefix, buf_text(&line));
	buf_free(&line);
}

static PRINTF_LIKE(1, 0) void write_formatted(const char *format, va_list arguments)
{
	char text[2048];

	vsnprintf(text, sizeof text, format, arguments);
	write_line("memprofd", text);
}

void log_line(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	write_formatted(format, arguments);
	va_end(arguments);
}

void log_limited(const char *format, ...)
{
	static _Atomic int64_t period, lines;
	int64_t now = monotonic_ms() / BURST_MS, count;
	va_list arguments;

	if (atomic_exchange(&period, now) != now)
		lines = 0;
	count = ++lines;
	va_start(arguments, format);
	if (count <= BURST_LINES)
		write_formatted(format, arguments);
	va_end(arguments);
	if (count == BURST_LINES)
		log_line("leaving out such messages for a few seconds; 'memprofctl status' counts "
			 "them");
}

void log_problem(const struct problem *problem)
{
	write_line("memprofd", problem->cause);
	if (problem->hint[0])
		write_line("hint", problem->hint);
}
