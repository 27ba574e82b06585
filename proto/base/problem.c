#include "proto/base/problem.h"

#include <stdarg.h>
#include <stdio.h>

void problem_describe(struct problem *problem, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(problem->cause, sizeof problem->cause, format, arguments);
	va_end(arguments);
	problem->hint[0] = '\0';
}

void problem_hint(struct problem *problem, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(problem->hint, sizeof problem->hint, format, arguments);
	va_end(arguments);
}
