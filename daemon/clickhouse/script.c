#include "daemon/clickhouse/script.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

struct script script_begin(struct link *link, struct problem *problem)
{
	return (struct script){link, problem, link->config->clickhouse_database, 0, {0}};
}

int script_end(struct script *script)
{
	buf_free(&script->result);
	return script->error;
}

void script_fail(struct script *script, int error, const char *hint, const char *format, ...)
{
	va_list arguments;

	if (script->error)
		return;
	script->error = error;
	va_start(arguments, format);
	vsnprintf(script->problem->cause, sizeof script->problem->cause, format, arguments);
	va_end(arguments);
	problem_hint(script->problem, "%s", hint);
}

const char *script_run(struct script *script, size_t server, const char *format, ...)
{
	struct buf *result = &script->result, statement = {0};
	va_list arguments;
	const char *text;

	va_start(arguments, format);
	buf_vprintf(&statement, format, arguments);
	va_end(arguments);
	if (!script->error)
		script->error =
			link_run_on(script->link, server, &statement, result, script->problem);
	buf_free(&statement);
	buf_truncate(result, script->error || !result->size ? 0 : result->size - 1);
	text = buf_text(result);
	if (result->failed)
		script_fail(script, -ENOMEM, "", "out of memory");
	return text;
}

struct buf script_take_result(struct script *script)
{
	struct buf result = script->result;

	script->result = (struct buf){0};
	return result;
}
